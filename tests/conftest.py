"""What holds for every test."""

import pytest
from hypothesis import settings
from matplotlib import pyplot

# Seeded, with no files. None has a deadline, since its first example may compile.
settings.register_profile("fastrl", derandomize=True, database=None, deadline=None)
settings.load_profile("fastrl")


@pytest.fixture(autouse=True)
def compile_in_this_process(monkeypatch):
    """The tests keep every core busy already."""
    monkeypatch.setattr("fastrl.execution.threads.LEAST_KERNELS", 100)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")
