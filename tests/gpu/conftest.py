import pytest

from fastrl.execution.cuda import device
from tests.gpu.stand_in import StandIn, compile_both


@pytest.fixture
def gpu(monkeypatch):
    """Makes `device="cuda"` mean a fresh stand-in."""
    driver = StandIn()
    monkeypatch.setattr(device, "_device", device.Device(driver))
    monkeypatch.setattr(device, "compile_ptx", compile_both)
    yield driver
    assert not driver.blocks
