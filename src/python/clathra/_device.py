"""Devices, and the choice of one for a call."""

from __future__ import annotations

import functools
import operator
import os
import sys
from typing import Any, NamedTuple, TypeAlias

from clathra._extension import core
from clathra.errors import InvalidInputError, InvalidTypeError

# A `Device`, a spec, an index, a PyOpenCL queue or None.
DeviceLike: TypeAlias = Any


class Usage(NamedTuple):
    """
    What a device has done since it was opened.

    Attributes
    ----------
    programs_built : int
        Programs compiled.
    launches : int
        Kernels launched.
    allocations : int
        Arrays allocated.
    bytes_in_use : int
        The size of the arrays that exist now.
    peak_bytes : int
        The most that `bytes_in_use` has been.
    bytes_to_host : int
        Data copied from the device to the host.
    """

    programs_built: int
    launches: int
    allocations: int
    bytes_in_use: int
    peak_bytes: int
    bytes_to_host: int


class Device:
    """
    An OpenCL device. Every function and class takes one, or its spec, as `device`.

    Parameters
    ----------
    spec : str, int or pyopencl.CommandQueue, optional
        "gpu", "cpu", an index into `devices()`, or part of the name of a device, its vendor or its runtime. With an
        in-order PyOpenCL queue, clathra works on that queue. The default is what the environment variable
        `CLATHRA_DEVICE` names, or else the best device.

    Attributes
    ----------
    name, vendor, platform : str
        The names of the device, of its maker and of its OpenCL runtime.
    kind : str
        "gpu", "cpu" or "accelerator".
    compute_units : int
        Cores of a CPU, or multiprocessors of a GPU.
    memory_bytes : int
        All of the device's memory.
    has_f64 : bool
        Whether it computes in double precision.
    """

    name: str
    vendor: str
    platform: str
    kind: str
    compute_units: int
    memory_bytes: int
    has_f64: bool
    _spec: DeviceLike

    def __init__(self, spec: DeviceLike = None) -> None:
        self._spec = spec._spec if isinstance(spec, Device) else spec
        vars(self).update(self._core.describe())

    @functools.cached_property
    def _core(self) -> core.Device:
        if _is_queue(self._spec):
            import pyopencl

            try:
                _ = self._spec.context
            except pyopencl.Error as error:
                raise InvalidInputError(f"the queue's context is gone; keep a reference to it ({error})") from None
            return core.Device.from_queue(self._spec.int_ptr)
        if self._spec is None or isinstance(self._spec, str):
            return core.Device(self._spec)
        try:
            return core.Device(str(operator.index(self._spec)))
        except TypeError:
            kind = type(self._spec).__name__
            raise InvalidTypeError(f"device must be a Device, a name, an index or a queue, not {kind}") from None

    @functools.cached_property
    def queue(self) -> Any:
        """The device's `pyopencl.CommandQueue`, on which your own arrays and kernels run in order with clathra's."""
        import pyopencl

        if _is_queue(self._spec):
            return self._spec
        queue: Any = pyopencl.CommandQueue.from_int_ptr(self._core.queue_handle)
        # On Intel's runtime a queue does not keep its context valid, and this one may outlive the device.
        queue._clathra_context = queue.context
        return queue

    def synchronize(self) -> None:
        """Wait until the device has done all its work."""
        self._core.synchronize()

    def usage(self) -> Usage:
        """
        Count programs, launches and memory.

        Returns
        -------
        Usage
            The counts since the device was opened.
        """
        return Usage(*self._core.counts())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and self._core.queue_handle == other._core.queue_handle

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[type[Device], tuple[DeviceLike]]:
        return Device, (self._spec,)

    def __repr__(self) -> str:
        return f"<Device {self.name!r}, a {self.kind} of {self.platform}>"


def devices() -> list[Device]:
    """
    List the devices of all OpenCL runtimes. None is opened until it is used.

    Returns
    -------
    list of Device
        The devices, in the order of their indices.

    Raises
    ------
    NoDeviceError
        If there is none. The message says what to install.
    """
    listed = []
    for index, facts in enumerate(core.list_devices()):
        device = Device.__new__(Device)
        vars(device).update(facts, _spec=index)
        listed.append(device)
    return listed


def of_rank(rank_on_node: int) -> Device:
    """The ranks on a node take in turn the devices that are as good as the default one."""
    device, opened = Device.__new__(Device), core.Device.of_rank(rank_on_node)
    vars(device).update(opened.describe(), _spec=None, _core=opened)
    return device


def _is_queue(spec: object) -> bool:
    pyopencl = sys.modules.get("pyopencl")
    return pyopencl is not None and isinstance(spec, pyopencl.CommandQueue)


def is_on_device(value: object) -> bool:
    """Whether this is a PyOpenCL array."""
    arrays = sys.modules.get("pyopencl.array")
    return arrays is not None and isinstance(value, arrays.Array)


def resolve(device: DeviceLike, *arrays: Any) -> Device:
    """The device for a call: the one given, else that of its first PyOpenCL array, else the default."""
    if isinstance(device, Device):
        return device
    if device is None:
        for array in filter(is_on_device, arrays):
            if array.queue is None:
                raise InvalidInputError("a PyOpenCL array needs a queue; use its `with_queue`, or pass `device`")
            return _kept_open(array.queue)
        return _kept_open(None, os.environ.get("CLATHRA_DEVICE"))
    return _kept_open(device) if isinstance(device, str | int) or _is_queue(device) else Device(device)


@functools.lru_cache(maxsize=16)
def _kept_open(spec: DeviceLike, _environment: str | None = None) -> Device:
    """A device's compiled programs last only as long as it stays open."""
    return Device(spec)
