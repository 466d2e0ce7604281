"""On a real GPU, if there is one."""

import pytest

from fastrl import StudyError
from fastrl.execution.cuda.device import open_device
from tests.gpu.cases import KINDS, assert_same, study


@pytest.fixture(scope="module", autouse=True)
def hardware():
    try:
        open_device()
    except StudyError as error:
        pytest.skip(f"needs a GPU: {error}")


@pytest.mark.parametrize("kind", KINDS)
def test_agent_has_the_bits_of_the_cpu(kind):
    design = study(kind, trials=5000)
    assert_same(design.run(device="cuda"), design.run())
