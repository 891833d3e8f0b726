"""Keeps what has been pinned, so that a loop over one call plans and allocates only once."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from clathra._device import Device
from clathra.errors import OutOfMemoryError

Pinned = TypeVar("Pinned")
Result = TypeVar("Result")

_MOST_ENTRIES = 128
_MOST_SHAPES = 8
_SHARE_OF_MEMORY = 1 / 8
# Each with its bytes on the device, the least recently used first. Single operations on a dict need no lock.
_entries: dict[tuple[Device, Hashable], tuple[Any, int]] = {}


def clear_cache() -> None:
    """
    Free the device memory that the one-call functions keep for their next call.

    They keep at most an eighth of a device's memory, and free it by themselves if one of them runs short.
    """
    _entries.clear()


def reuse(
    device: Device, key: Hashable, prepare: Callable[[Pinned | None], Pinned], use: Callable[[Pinned], Result]
) -> Result:
    """
    Passes the object that is kept under this key, or None, through `prepare` to `use`, and keeps it.

    The object is out of the cache while it is in use, so another thread makes one of its own.
    """
    before = device._core.counts()[3]
    kept, size = _entries.pop((device, key), (None, 0))
    try:
        pinned = prepare(kept)
    except OutOfMemoryError:
        kept = None
        clear_cache()
        before, size = device._core.counts()[3], 0
        pinned = prepare(None)
    del kept
    try:
        return use(pinned)
    finally:
        growth = device._core.counts()[3] - before
        _entries[device, key] = pinned, max(size + growth, 0)
        if growth:
            _trim(device)


def with_latest(by_shape: dict[Any, Pinned], key: Hashable, pinned: Pinned) -> dict[Any, Pinned]:
    """An object's pins with one more, and without the oldest if it has many. A new dict, since threads may share it."""
    return dict([*by_shape.items(), (key, pinned)][-_MOST_SHAPES:])


def _trim(device: Device) -> None:
    room = device.memory_bytes * _SHARE_OF_MEMORY
    for age, (key, (_, size)) in enumerate(reversed(_entries.copy().items())):
        own = size if key[0] == device else 0
        if own > room or age >= _MOST_ENTRIES:
            _entries.pop(key, None)
        else:
            room -= own
