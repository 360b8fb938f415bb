"""The node's counters as they are now."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_char, c_double, c_int, c_size_t, c_ulonglong, sizeof
from typing import NamedTuple

from ._library import check, encode, message, waiting

_TEXT = c_char * 128
_FLAGS = {"simulated": 1, "partial": 2, "integrated": 4, "stalled": 8, "in_total": 16, "parts": 32}


class _Info(ctypes.Structure):
    """The C struct pm_counter_info."""

    _fields_ = (
        ("size", c_size_t),
        ("name", _TEXT),
        ("unit", c_char * 8),
        ("domain", _TEXT),
        ("inside", _TEXT),
        ("source", _TEXT),
        ("period_seconds", c_double),
        ("resolution", c_double),
        ("flags", c_int),
    )


class _Value(ctypes.Structure):
    """The C struct pm_reading."""

    _fields_ = (
        ("size", c_size_t),
        ("value", c_double),
        ("exact", c_ulonglong),
        ("status", c_int),
        ("flags", c_int),
        ("breaks", c_int),
    )


class Reading(NamedTuple):
    """One counter's value, and how far it can be trusted."""

    value: float | None
    """None if it is not known. Energy counts from an arbitrary origin."""
    unit: str = ""
    flags: tuple[str, ...] = ()
    breaks: int = 0
    """How often energy may have gone missing. Subtract two values only if theirs are equal."""
    why: str | None = None
    """Why there is no value."""


def _open() -> int:
    """Opens the counters if need be, and returns their number. With none, `message` says why."""
    if waiting.pm_catalogue_size() < 0:
        check(waiting.pm_internal_check_settings())
        if not waiting.pm_init():
            return 0
    return max(int(waiting.pm_catalogue_size()), 0)


def _read(indices: list[int]) -> dict[str, Reading]:
    values = (_Value * len(indices))(_Value(sizeof(_Value)))
    status = waiting.pm_read_many(len(indices), (c_int * len(indices))(*indices), values, None)
    why, readings = message() if status else None, {}
    for index, value in zip(indices, values):
        info = _Info(sizeof(_Info))
        check(waiting.pm_catalogue_entry(index, byref(info)))
        flags = tuple(name for name, bit in _FLAGS.items() if (value.flags | info.flags) & bit)
        known = Reading(value.value, info.unit.decode(), flags, value.breaks)
        unknown = known._replace(value=None, why=why)
        readings[info.name.decode(errors="replace")] = unknown if value.status else known
    return readings


def read(name: str = "total_energy") -> Reading:
    """Reads a counter that `pmlib list` shows. If the node lacks it, the value is None."""
    text = encode(name)
    index = waiting.pm_catalogue_find(text) if _open() else -1
    return Reading(None, why=message()) if index < 0 else _read([index]).popitem()[1]


def read_all() -> dict[str, Reading]:
    """All counters by name, read together. It is empty if the node has no sensor."""
    count = _open()
    return _read(list(range(count))) if count else {}
