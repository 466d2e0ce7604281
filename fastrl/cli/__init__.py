"""The `fastrl` command. Its heavy imports are lazy, so that `--help` is instant."""

import atexit
import gc
import io
import sys

from fastrl.cli.commands import app
from fastrl.errors import StudyError


def main() -> None:
    atexit.register(gc.freeze)  # or Python would search every library for garbage as it ends, for up to half a second
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a finished run must not fail for want of an arrow
    try:
        app(prog_name="fastrl")
    except StudyError as error:
        print(f"fastrl: {error}", file=sys.stderr)
        sys.exit(1)
