"""NVIDIA's driver, cut down to the few things that a launch needs. Nothing else in fastrl touches a GPU."""

from typing import NewType, SupportsInt, cast

import numpy as np

from fastrl.errors import StudyError
from fastrl.lanes.compiler import ptx
from fastrl.lanes.warps import WARP

Kernel = NewType("Kernel", object)  # the driver's handle to loaded code

_ADVICE = {
    "CUDA_ERROR_NO_DEVICE": "NVIDIA's driver finds no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES",
    "CUDA_ERROR_STUB_LIBRARY": "only a stub of NVIDIA's driver is installed",
    "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH": "NVIDIA's driver does not match its kernel module. Restart after an update",
    "CUDA_ERROR_OUT_OF_MEMORY": "the GPU is out of memory. Stop what else is using it, or use smaller tables",
    "CUDA_ERROR_LAUNCH_TIMEOUT": "the display's watchdog stopped a launch. Use a GPU that drives no display",
}


def refusal(reason: str) -> StudyError:
    return StudyError(f'device "cuda" cannot run this: {reason}')


class Driver:
    """The first visible GPU. Each host thread has its own stream, on which its calls take effect in order."""

    def __init__(self) -> None:
        try:
            from cuda.bindings import driver
        except ImportError:
            raise refusal("cuda-bindings is not installed. Install fastrl with its cuda extra") from None
        self._api, self._context = driver, None
        self._stream = driver.CUstream(driver.CU_STREAM_PER_THREAD)
        try:
            self._call("cuInit", 0)
        except RuntimeError as error:
            raise refusal(f"NVIDIA's driver is not installed, or does not load ({error})") from None
        device = self._call("cuDeviceGet", 0)
        self.name = cast(bytes, self._call("cuDeviceGetName", 256, device)).partition(b"\0")[0].decode()
        attribute = driver.CUdevice_attribute
        capability = (
            self._call("cuDeviceGetAttribute", attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device),
            self._call("cuDeviceGetAttribute", attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device),
        )
        if capability < ptx.OLDEST_CAPABILITY:
            have, need = ("{}.{}".format(*version) for version in (capability, ptx.OLDEST_CAPABILITY))
            raise refusal(f"the {self.name} has compute capability {have}, and the kernels need {need} or later")
        self._context = self._call("cuDevicePrimaryCtxRetain", device)

    def load(self, code: bytes) -> Kernel:
        """The entry of this PTX, which stays loaded."""
        module = self._call("cuModuleLoadData", code + b"\0")
        return Kernel(self._call("cuModuleGetFunction", module, ptx.ENTRY.encode()))

    def free_bytes(self) -> int:
        return cast(int, self._call("cuMemGetInfo"))

    def allocate(self, size: int) -> int:
        return int(cast(SupportsInt, self._call("cuMemAlloc", size)))

    def release(self, address: int) -> None:
        self._call("cuMemFree", address)

    def zero(self, address: int, size: int) -> None:
        self._call("cuMemsetD8Async", address, 0, size, self._stream)

    def upload(self, address: int, array: np.ndarray) -> None:
        self._complete("cuMemcpyHtoDAsync", address, array.ctypes.data, array.nbytes, self._stream)

    def download(self, address: int, array: np.ndarray) -> None:
        self._complete("cuMemcpyDtoHAsync", array.ctypes.data, address, array.nbytes, self._stream)

    def run(self, kernel: Kernel, warps: int, header: np.ndarray, arenas: int, budget: int) -> None:
        numbers = np.array([arenas, budget], np.uint64)
        arguments = np.array([x.ctypes.data for x in (header, numbers[:1], numbers[1:])], np.uintp)
        self._complete("cuLaunchKernel", kernel, warps, 1, 1, WARP, 1, 1, 0, self._stream, arguments.ctypes.data, 0)

    def _complete(self, name: str, *arguments: object) -> None:
        self._call(name, *arguments)
        self._checked("cuStreamSynchronize", self._stream)

    def _call(self, name: str, *arguments: object) -> object:
        """The function's first result, if it has one."""
        if self._context is not None:
            self._checked("cuCtxSetCurrent", self._context)  # for this host thread, which may be new
        return self._checked(name, *arguments)

    def _checked(self, name: str, *arguments: object) -> object:
        status, *results = getattr(self._api, name)(*arguments)
        if status != self._api.CUresult.CUDA_SUCCESS:
            raise refusal(f"{_ADVICE.get(status.name, 'the driver failed')} ({status.name} from {name})")
        return results[0] if results else None
