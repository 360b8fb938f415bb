"""Loads the process's one libpmlib, and turns its statuses into exceptions."""

from __future__ import annotations

import ctypes
import os
import warnings
from ctypes import c_char_p, c_double, c_int, c_size_t, c_ulonglong, c_void_p

SONAME = "libpmlib.so.0"
NATIVE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_native")

# Statuses, as in pm_lib.h.
ERROR_LIMIT = -10
ERROR_FINISHED = -11


class Error(Exception):
    """A call that pmlib refused. Its text is pmlib's message."""

    __module__ = "pm_lib"


def _load() -> ctypes.CDLL:
    try:
        # Use the libpmlib that an extension has loaded, if any: a second copy would be slower.
        return ctypes.CDLL(SONAME, mode=os.RTLD_NOLOAD)
    except OSError:
        bundled = os.path.join(NATIVE, "lib", SONAME)
    try:
        return ctypes.CDLL(bundled if os.path.exists(bundled) else SONAME)
    except OSError as error:
        raise ImportError(f"pm_lib cannot load {SONAME}: {error}. Reinstall pmlib-energy") from None


# Calls through `waiting` release the GIL. Those through `quick` keep it, which costs less.
waiting = _load()
quick = ctypes.PyDLL(SONAME, handle=waiting._handle)

if not hasattr(waiting, "pm_measure_begin"):
    raise ImportError(
        f"the {SONAME} in this process is older than pm_lib; "
        "import pm_lib before the extension that loads it, or upgrade that library"
    )

waiting.pm_error_message.restype = c_char_p
waiting.pm_measure_begin.restype = c_ulonglong
waiting.pm_measure_end.argtypes = [c_ulonglong]
waiting.pm_measure_free.argtypes = [c_ulonglong]
waiting.pm_measure_json.argtypes = [c_ulonglong]
waiting.pm_measure_json.restype = c_char_p
waiting.pm_internal_measure_summary.argtypes = [c_ulonglong, c_void_p, c_void_p]
waiting.pm_internal_measure_add_node.argtypes = [c_ulonglong, c_char_p, c_size_t]
quick.pm_add_work.argtypes = [c_char_p, c_double]
quick.pm_internal_task_work.argtypes = [c_int, c_int, c_char_p, c_double]

# Spawned processes inherit this variable, and so share this one's account as forked ones do.
os.environ.setdefault("PMLIB_FAMILY", os.urandom(8).hex())


def message() -> str:
    """Why this thread's last call failed."""
    text: bytes = waiting.pm_error_message()
    return text.decode(errors="replace")


def check(status: int) -> int:
    if status < 0:
        raise Error(message())
    return status


def refuse(status: int, why: str, stacklevel: int) -> None:
    """Raises, but only warns of a limit or of an extension's pm_finish: the job should go on."""
    if status not in (ERROR_LIMIT, ERROR_FINISHED):
        raise Error(why)
    # Without the region's name, so that Python shows it once and not for each of thousands.
    reason = why.rpartition('": ')[2]
    warnings.warn(f"pmlib: {reason}", RuntimeWarning, stacklevel=stacklevel + 1)


def encode(name: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"a name must be a str, not {type(name).__name__}")
    if "\0" in name:
        raise Error(f"{name!r}: a name must not hold a NUL")
    return name.encode(errors="backslashreplace")
