"""Compiled code, kept on disk."""

import contextlib
import os
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

import platformdirs

from fastrl.lanes.compiler.hashes import fingerprint


def cache_folder() -> Path:
    return Path(os.environ.get("FASTRL_CACHE_DIR") or platformdirs.user_cache_dir("fastrl"))


def cached(key: object, compile_code: Callable[[], bytes]) -> bytes:
    """A damaged or unwritable cache costs a compile and nothing more."""
    path = cache_folder() / f"{fingerprint(key)}.kernel"
    with contextlib.suppress(OSError, zlib.error):
        return zlib.decompress(path.read_bytes())
    code = compile_code()
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        # Renamed into place, so that processes filling the cache at once never see half a file.
        with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".partial", delete=False) as partial:
            partial.write(zlib.compress(code))
        Path(partial.name).replace(path)
    return code
