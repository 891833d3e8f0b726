"""Brings array arguments into the form that the extension module takes, and makes the arrays for its results."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from clathra._device import Device, is_on_device
from clathra.errors import InvalidInputError, InvalidTypeError, OutOfMemoryError

# A NumPy array, or a PyOpenCL array where the input was one.
Array: TypeAlias = NDArray[Any] | Any
DType: TypeAlias = np.dtype[Any]

FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
COMPLEX64: DType = np.dtype(np.complex64)
COMPLEX128: DType = np.dtype(np.complex128)
BY_RUST_NAME: dict[str, DType] = {
    name: np.dtype(code) for name, code in dict(f16="f2", f32="f4", i8="i1", u8="u1", i32="i4", i64="i8").items()
}


# In single precision.
LEAST_NORMAL = float(np.finfo(np.float32).smallest_normal)
# NumPy's flags for C-contiguous and aligned.
_PLAIN = 0x101


def is_ready(value: Any, dtype: DType, shape: tuple[int, ...]) -> bool:
    """Whether this is a NumPy array that needs no conversion. Planned calls ask first, since the checks cost 10 us."""
    return (
        type(value) is np.ndarray
        and value.dtype is dtype
        and value.shape == shape
        and value.flags.num & _PLAIN == _PLAIN
    )


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def numbers(name: str, value: Any, *axes: int) -> Any:
    """A NumPy or PyOpenCL array of numbers, with one of these numbers of axes if any is given."""
    array = value if type(value) is np.ndarray or is_on_device(value) else _to_numpy(name, value)
    if array.dtype.kind not in "fciub":
        found = type(value).__name__ if array.dtype == object and array.ndim == 0 else f"an array of {array.dtype}"
        raise InvalidTypeError(f"{name} must be an array of numbers, not {found}")
    if axes and array.ndim not in axes:
        wanted = " or ".join(map(str, axes)) + (" axis" if axes == (1,) else " axes")
        raise InvalidInputError(f"{name} must have {wanted}, but has shape {array.shape}")
    return array


def _to_numpy(name: str, value: Any) -> NDArray[Any]:
    masked = sys.modules.get("numpy.ma")
    if masked is not None and masked.is_masked(value):
        raise InvalidInputError(f"{name} has masked values; replace them with its method `filled`")
    if is_tensor(value):
        if value.requires_grad and sys.modules["torch"].is_grad_enabled():
            raise InvalidInputError(f"{name} requires a gradient, which clathra cannot give; use `torch.no_grad()`")
        value = value.detach().cpu()
    try:
        return np.asarray(value)
    except (TypeError, ValueError) as error:
        raise InvalidTypeError(f"{name} must be an array of numbers: {error}") from None


def host(name: str, value: Any, dtype: DType, shape: tuple[int | None, ...]) -> NDArray[Any]:
    """A NumPy array of this type and shape, in which None stands for any length."""
    array = numbers(name, value.get() if is_on_device(value) else value)
    require_shape(name, array, shape)
    return _on_host(name, array, dtype)


def require_shape(name: str, array: Any, shape: tuple[int | None, ...]) -> None:
    if array.shape != shape and (
        array.ndim != len(shape)
        or any(wanted not in (None, found) for wanted, found in zip(shape, array.shape, strict=True))
    ):
        raise InvalidInputError(f"{name} must have shape {str(shape).replace('None', 'n')}, but has {array.shape}")


def is_single(dtype: DType) -> bool:
    """Whether NumPy would compute on this type in single precision."""
    return dtype.char in "efF"


def complex_like(dtype: DType) -> DType:
    return COMPLEX64 if is_single(dtype) else COMPLEX128


def real_like(dtype: DType) -> DType:
    return FLOAT32 if is_single(dtype) else FLOAT64


def contiguous(name: str, array: Any, dtype: DType, device: Device) -> Any:
    """What `numbers` gave, C-contiguous and in this type. An array that is so already is not copied."""
    return _on_host(name, array, dtype) if type(array) is np.ndarray else _on_device(name, array, dtype, device)


def _refuse_complex(name: str, array: Any, dtype: DType) -> None:
    if array.dtype.kind == "c" and dtype.kind != "c":
        raise InvalidTypeError(f"{name} must be real, but has dtype {array.dtype}")


def _on_host(name: str, array: NDArray[Any], dtype: DType) -> NDArray[Any]:
    if array.dtype == dtype and (flags := array.flags).c_contiguous and flags.aligned:
        return array
    _refuse_complex(name, array, dtype)
    try:
        with np.errstate(over="raise", under="ignore", invalid="ignore"):
            return np.array(array, dtype, order="C")
    except FloatingPointError:
        raise InvalidInputError(f"{name} has a value that is too large for {dtype}; scale it") from None
    except MemoryError as error:
        raise OutOfMemoryError(f"the host has no room to convert {name}: {error}") from None


def _on_device(name: str, array: Any, dtype: DType, device: Device) -> Any:
    import pyopencl

    _refuse_complex(name, array, dtype)
    queue = device.queue
    if array.size == 0:
        return np.empty(array.shape, dtype)
    if array.context != queue.context:
        raise InvalidInputError(f"{name} belongs to another OpenCL context; pass its queue as `device`")
    if not array.flags.c_contiguous:
        raise InvalidInputError(f"{name} is a PyOpenCL array, so it must be C-contiguous")
    if not isinstance(array.base_data, pyopencl.MemoryObjectHolder):
        raise InvalidTypeError(f"{name} must be held in an OpenCL buffer, not in shared virtual memory")
    if array.queue not in (None, queue):
        array.queue.finish()
    if array.events:
        pyopencl.enqueue_barrier(queue, wait_for=array.events)
    if array.dtype != dtype:
        return array.with_queue(queue).astype(dtype)
    return array.with_queue(queue).copy() if array.offset else array


def empty(shape: tuple[int, ...], dtype: DType, like: Any, device: Device) -> Any:
    """An array for a result, on the device if `like` is."""
    if type(like) is not np.ndarray and 0 not in shape:
        return sys.modules["pyopencl.array"].empty(device.queue, shape, dtype)
    try:
        return np.empty(shape, dtype)
    except MemoryError as error:
        raise OutOfMemoryError(f"the host has no room for the result: {error}") from None


def finished(result: Any, *inputs: Any) -> Any:
    """The result. Other PyOpenCL queues wait for the work on it before they touch it or these inputs."""
    if type(result) is not np.ndarray:
        event = sys.modules["pyopencl"].enqueue_marker(result.queue)
        for array in filter(is_on_device, (result, *inputs)):
            array.add_event(event)
    return result
