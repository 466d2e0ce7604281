"""Time fastrl beside its baselines, and print each ratio with its floor. Needs the `bench` extra and gcc."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from bench.ratios import Run


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("-k", default="", metavar="EXPRESSION", help="select cases as pytest does: 'testbed or sweep'")
    parser.add_argument("--passes", type=int, default=1, help="go through the cases so many times, and give medians")
    parser.add_argument("--save", type=Path, metavar="FILE", help="keep this run, as pytest-benchmark's JSON")
    parser.add_argument("--compare", type=Path, metavar="FILE", help="fail if fastrl is slower than in this saved run")
    parser.add_argument("--tolerance", type=float, default=0.15, help="the slowdown that --compare allows (0.15)")
    options = parser.parse_args()
    try:
        earlier = Run.read(options.compare) if options.compare else None
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"{options.compare} is not a saved run: {error}")

    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "run.json"
        quiet = ["-q", "--tb=short", "--benchmark-quiet"]
        passes = [*[str(Path(__file__).parent)] * options.passes, "--keep-duplicates"]
        status = pytest.main([*passes, "-k", options.k, f"--benchmark-json={saved}", *quiet])
        if not saved.exists() or not saved.stat().st_size:
            return status or 1
        run = Run.read(saved)
        print(f"\n{run.table()}")
        if options.save:
            shutil.copy(saved, options.save)

    if earlier:
        if not run.cases.keys() & earlier.cases.keys():
            parser.error(f"{options.compare} has none of these cases")
        slower = run.regressions(earlier, options.tolerance)
        print(f"\nAgainst {options.compare} ({earlier.processor}):", *slower or ["no regression"], sep="\n  ")
        return status or bool(slower)
    return status


if __name__ == "__main__":
    sys.exit(main())
