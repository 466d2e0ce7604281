"""Looking at a stored run's files, and changing them."""

import json

from polars.testing import assert_frame_equal

from fastrl.store.checksums import seal


def assert_same(result, expected):
    assert_frame_equal(result.trials, expected.trials, check_exact=True)
    assert_frame_equal(result.curves, expected.curves, rel_tol=1e-9, abs_tol=1e-9)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.stat().st_size}


def grown_in_three(study, folder):
    for trials in (16, 40, 64):
        study.replace(trials=trials).run(out=folder)
    return sorted((folder / "trials").iterdir())


def edit_sealed(path, replacements):
    """As if fastrl had written it so."""
    text = path.read_text()
    for old, new in replacements.items():
        text = text.replace(old, new)
    path.write_bytes(seal({key: value for key, value in json.loads(text).items() if key != "checksum"}))
