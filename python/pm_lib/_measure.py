"""A report on part of a run."""

from __future__ import annotations

import ctypes
import json
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, Protocol

from ._library import Error, check, message, waiting
from ._result import Result

# The library keeps a measurement's samples until its report has been read, so beyond this many
# unread ones, the oldest are read.
_MOST_UNREAD = 32
_unread: list[weakref.ref[Measurement]] = []
os.register_at_fork(after_in_child=_unread.clear)


class Communicator(Protocol):
    """What `measure` needs of an mpi4py communicator."""

    def Get_rank(self) -> int: ...
    def allgather(self, sendobj: Any) -> list[Any]: ...
    def gather(self, sendobj: Any, root: int = 0) -> list[Any] | None: ...
    def bcast(self, obj: Any, root: int = 0) -> Any: ...


class _Handle:
    """The library's side of a measurement."""

    def __init__(self) -> None:
        self.number: int = waiting.pm_measure_begin()
        if not self.number:
            raise Error(message())
        weakref.finalize(self, waiting.pm_measure_free, self.number).atexit = False

    def report(self) -> dict[str, Any]:
        text = waiting.pm_measure_json(self.number)
        if not text:
            raise Error(message())
        return dict(json.loads(text))

    def summary(self) -> bytes:
        first, length = ctypes.c_void_p(), ctypes.c_size_t()
        where = ctypes.byref(first), ctypes.byref(length)
        check(waiting.pm_internal_measure_summary(self.number, *where))
        return ctypes.string_at(first, length.value)


class Measurement(Result):
    """The figures of a `with measure()` block, once it has ended."""

    __module__ = "pm_lib"

    def __init__(self, sync: Callable[[], object] | None, comm: Communicator | None) -> None:
        self._sync, self._comm = sync, comm
        self._handle: _Handle | None = None
        self._report: dict[str, Any] | None = None
        self._has_begun = self._has_ended = self._is_split = False
        self._reading = threading.Lock()

    def __enter__(self) -> Measurement:
        if self._has_begun:
            raise Error("a measurement is for one `with` block; call pm_lib.measure() again")
        _read_all_but(_MOST_UNREAD)
        if self._sync:
            self._sync()
        if self._comm is None:
            self._handle = _Handle()
        else:
            self._begin_on_each_node(self._comm)
        self._has_begun = True
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        try:
            if self._sync and kind is None:
                self._sync()
        finally:
            self._has_ended = True
            if self._comm is None and self._handle:
                # It fails in a forked child and after pm_finish, and reading then says why.
                waiting.pm_measure_end(self._handle.number)
                _unread.append(weakref.ref(self))
        if self._comm is not None:
            try:
                # After an exception the other ranks may never come, and this one must be free to go.
                if kind is None:
                    self._report = self._add_up_nodes(self._comm)
            finally:
                self._handle = None

    @property
    def report(self) -> dict[str, Any]:
        """The JSON report. The first look waits until the sensors have shown all of the block."""
        with self._reading:
            if self._report is None:
                if not self._has_ended:
                    raise Error("a measurement has its figures only after its `with` block")
                if self._handle is None:
                    raise Error("the ranks' figures were not added up, because of an exception")
                self._report, self._handle = self._handle.report(), None
            return self._report

    def _is_known(self) -> bool:
        return self._has_ended and (self._report is not None or self._handle is not None)

    def __reduce__(self) -> tuple[type[Result], tuple[dict[str, Any]]]:
        """So that a worker process can return it."""
        return Result, (self.report,)

    def _begin_on_each_node(self, comm: Communicator) -> None:
        """Only each node's first rank measures, since its figures have all the others' regions."""

        def keys() -> tuple[int, ...]:
            both = (ctypes.c_ulonglong * 2)()
            check(waiting.pm_internal_keys(both))
            return tuple(both)

        def begin() -> None:
            if nodes.index(nodes[comm.Get_rank()]) == comm.Get_rank():
                self._handle = _Handle()

        accounts = _raise_any(comm.allgather(_attempt(keys)))
        nodes = [node for node, _ in accounts]
        self._is_split = len(set(accounts)) > len(set(nodes))
        _raise_any(comm.allgather(_attempt(begin)))

    def _add_up_nodes(self, comm: Communicator) -> dict[str, Any]:
        handle = self._handle

        def add_up() -> dict[str, Any] | None:
            if handle is None or summaries is None:
                return None
            for summary in filter(None, _raise_any(summaries)):
                check(waiting.pm_internal_measure_add_node(handle.number, summary, len(summary)))
            return handle.report()

        # A barrier, so that the measurements end only when all ranks have left the block.
        comm.allgather(None)
        summaries = comm.gather(_attempt(handle.summary) if handle else None)
        report: dict[str, Any] = _raise_any([comm.bcast(_attempt(add_up))])[0]
        if self._is_split:
            report["notes"].append(
                "Some ranks' regions are missing, because a node's ranks could not keep one "
                "account. They need room in /dev/shm, and the same PMLIB_* settings."
            )
        return report


def _attempt(step: Callable[[], Any]) -> Any:
    """Returns an error as a value, to send to all ranks. If it raised, the others would hang."""
    try:
        return step()
    except Error as error:
        return error


def _raise_any(outcomes: list[Any]) -> list[Any]:
    for outcome in outcomes:
        if isinstance(outcome, Error):
            raise outcome
    return outcomes


def _read_all_but(count: int) -> None:
    while len(_unread) > count:
        try:
            measurement = _unread.pop(0)()
            if measurement is not None:
                _ = measurement.report
        except (Error, IndexError):
            # Another thread was quicker, or the measurement's own reader will get the error.
            continue


def measure(
    *, sync: Callable[[], object] | None = None, comm: Communicator | None = None
) -> Measurement:
    """A `with` block that gets a report of its own: the node's energy, and each region's.

    `sync`, such as `torch.cuda.synchronize`, is called before it begins and before it ends. With
    mpi4py's `comm` it is collective, and every rank gets the sum over the ranks' nodes.
    """
    return Measurement(sync, comm)


def finish() -> None:
    """Ends all measuring, and reports on the whole process as PMLIB_REPORT says."""
    _read_all_but(0)
    check(waiting.pm_finish())
