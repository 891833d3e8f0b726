"""Whole convolutional networks from ONNX files, with the calls of ONNX Runtime."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from clathra import _arguments, _arrays, _cache
from clathra._arrays import Array, DType
from clathra._device import DeviceLike, is_on_device, resolve
from clathra._extension import core
from clathra.errors import InvalidInputError, InvalidTypeError, OutOfMemoryError

__all__ = ["InferenceSession", "NodeArg", "Session", "Timing"]

_ONNX_NAMES = {"f32": "float", "f16": "float16", "i8": "int8", "u8": "uint8", "i32": "int32", "i64": "int64"}


class NodeArg(NamedTuple):
    """
    An input or an output of a model.

    Attributes
    ----------
    name : str
        Its name in the model.
    type : str
        As ONNX Runtime writes it, such as "tensor(float)".
    shape : list
        For each axis its length, a name, or None for any length. It is empty if the model states no shape.
    """

    name: str
    type: str
    shape: list[int | str | None]


class Timing(NamedTuple):
    """
    One row of a profile.

    Attributes
    ----------
    nodes, operators : list of str
        The names and the operators of the model's nodes that were fused here.
    plan : str
        The kernel.
    dtype : numpy.dtype
        The type that it writes.
    seconds : float
        Its time by the device's clock.
    """

    nodes: list[str]
    operators: list[str]
    plan: str
    dtype: DType
    seconds: float


class Session:
    """
    A model on a device, like `onnxruntime.InferenceSession`.

    It is planned at the first run with each set of input shapes, and keeps the last eight plans. They share the
    weights. Threads may share a session, and take turns.

    Parameters
    ----------
    path_or_bytes : str, path or bytes
        An ONNX file, or its content.
    sess_options, providers, provider_options : object, optional
        ONNX Runtime's choices of threads, optimisations and hardware. They are ignored.
    math : {"exact", "fast", "tf32", "f16"}, default "exact"
        What floats may trade for speed. With "f16", weights and activations are stored in half precision.
    device : Device, str or int, optional
        The device to run on.

    Raises
    ------
    UnsupportedError
        It lists each operator, attribute and type that is not supported, with its nodes.
    """

    # Only tests choose a plan.
    _plan: str | None = None

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: object = None,
        providers: object = None,
        provider_options: object = None,
        *,
        math: str = "exact",
        device: DeviceLike = None,
    ) -> None:
        is_content = isinstance(path_or_bytes, bytes)
        model = path_or_bytes if is_content else _arguments.path("path_or_bytes", path_or_bytes)
        self._device = resolve(device)
        self._network = core.Network(self._device._core, model, _arguments.text("math", math))  # type: ignore[arg-type]
        self._inputs, self._outputs = self._network.ports()
        self._numbers = {port[0]: number for number, port in enumerate(self._outputs)}
        self._pinned: dict[Any, core.PinnedNetwork] = {}

    def get_inputs(self) -> list[NodeArg]:
        """
        List the model's inputs.

        Returns
        -------
        list of NodeArg
            Without the weights that some files list as inputs too.
        """
        return _node_args(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        """
        List the model's outputs.

        Returns
        -------
        list of NodeArg
            In the order in which `run` gives them.
        """
        return _node_args(self._outputs)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: object = None
    ) -> list[Array]:
        """
        Run the model.

        Parameters
        ----------
        output_names : sequence of str or None
            The outputs to copy back. None or an empty list gives all.
        input_feed : dict
            An array for each input, by its name. Those of another type are converted, except that floats are not
            taken for integers.
        run_options : object, optional
            ONNX Runtime's options for logging. They are ignored.

        Returns
        -------
        list of ndarray
            New arrays. They are PyOpenCL's, on the device, if an input is.
        """
        numbers, inputs = self._wanted(output_names), self._converted(input_feed)
        pinned = self._pin(inputs)
        if (like := next(filter(is_on_device, inputs), None)) is None:
            return pinned.run(inputs, numbers)
        shapes = pinned.output_shapes
        outputs = [
            _arrays.empty(tuple(shapes[number]), _arrays.BY_RUST_NAME[self._outputs[number][1]], like, self._device)
            for number in numbers
        ]
        pinned.run_into(inputs, list(zip(numbers, outputs, strict=True)))
        return [_arrays.finished(output, *input_feed.values()) for output in outputs]

    def profile(self, input_feed: Mapping[str, Any]) -> list[Timing]:
        """
        Run the model once, and time each kernel by itself.

        Parameters
        ----------
        input_feed : dict
            As for `run`.

        Returns
        -------
        list of Timing
            In the order of the launches.
        """
        inputs = self._converted(input_feed)
        return [
            Timing(nodes, operators, plan, _arrays.BY_RUST_NAME[type_name], seconds)
            for nodes, operators, plan, type_name, seconds in self._pin(inputs).profile(inputs)
        ]

    def _wanted(self, names: Sequence[str] | None) -> Sequence[int]:
        if names is not None and not (isinstance(names, list | tuple) and all(isinstance(n, str) for n in names)):
            raise _arguments.wrong_type("output_names", "a list of str, or None", names)
        if unknown := [name for name in names or () if name not in self._numbers]:
            raise InvalidInputError(f"output_names has {unknown}, but the model's outputs are {list(self._numbers)}")
        return [self._numbers[name] for name in names] if names else range(len(self._outputs))

    def _converted(self, feed: Mapping[str, Any]) -> list[Any]:
        if not isinstance(feed, Mapping):
            raise _arguments.wrong_type("input_feed", "a dict of arrays", feed)
        names = [port[0] for port in self._inputs]
        if feed.keys() != set(names):
            raise InvalidInputError(f"input_feed must have the model's inputs {names}, but has {list(feed)}")
        inputs = []
        for name, type_name, _, is_parameter in self._inputs:
            what, dtype = f"input_feed[{name!r}]", _arrays.BY_RUST_NAME[type_name]
            array = _arrays.numbers(what, feed[name])
            if is_on_device(array) and (is_parameter or dtype.kind != "f" and array.dtype != dtype):
                array = array.get()
            if dtype.kind != "f" and array.dtype != dtype and array.size:
                _require_integers(what, array, dtype)
            inputs.append(_arrays.contiguous(what, array, dtype, self._device))
        return inputs

    def _pin(self, inputs: list[Any]) -> core.PinnedNetwork:
        key = tuple((x.shape, x.tobytes() if port[3] else None) for x, port in zip(inputs, self._inputs, strict=True))
        if (pinned := self._pinned.get(key)) is None:
            try:
                pinned = self._network.pin(inputs, self._plan)
            except OutOfMemoryError:
                self._pinned = {}
                pinned = self._network.pin(inputs, self._plan)
            self._pinned = _cache.with_latest(self._pinned, key, pinned)
        return pinned


InferenceSession = Session


def _node_args(ports: Sequence[Any]) -> list[NodeArg]:
    return [NodeArg(name, f"tensor({_ONNX_NAMES[own]})", list(shape or ())) for name, own, shape, _ in ports]


def _require_integers(what: str, array: Any, dtype: DType) -> None:
    if array.dtype.kind not in "iub":
        raise InvalidTypeError(f"{what} must hold integers, as the model takes {dtype}, but has dtype {array.dtype}")
    if not np.iinfo(dtype).min <= int(array.min()) <= int(array.max()) <= np.iinfo(dtype).max:
        raise InvalidInputError(f"{what} has a value that {dtype} cannot hold")
