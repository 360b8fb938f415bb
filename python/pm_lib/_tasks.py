"""Regions inside an asyncio event loop, where tasks take turns on one thread.

A task goes on with the stack of the region that it was started in, unless another task has done
so first. It then gets a stack of its own, under that same region.
"""

from __future__ import annotations

import os
import threading
from contextvars import ContextVar

from ._library import message, quick


class Stack:
    """Open calls that nest. `number` is the library's task number, or 0 for the thread's stack."""

    def __init__(self, number: int, base: int) -> None:
        self.number = number
        self.base = base
        """The region around its first call."""
        self.thread = threading.get_ident()
        self.process = os.getpid()
        self.calls: list[Call] = []
        self.open_count = 0
        """Its calls that have not ended, even those that an outer end removed from `calls`."""


class Call:
    """A region's call that began inside an event loop."""

    def __init__(self, name: bytes, outer: Call | None) -> None:
        self.name = name
        self.outer = outer
        self.thread = threading.get_ident()
        self.stack: Stack | None = None
        """None once it has ended, or if it got no stack."""
        self.region = 0
        self.refusal: tuple[int, str] | None = None


_innermost: ContextVar[Call | None] = ContextVar("pm_lib", default=None)
_thread = threading.local()


def _stack_of(call: Call) -> Stack | None:
    """Its stack, or None if it has ended or was inherited through a fork."""
    return call.stack if call.stack and call.stack.process == os.getpid() else None


def innermost() -> Call | None:
    """The running task's innermost open call."""
    call = _innermost.get()
    while call and not _stack_of(call):
        call = call.outer
    return call


def _stack_under(outer: Call | None) -> Stack | int:
    """A stack whose next region lies under `outer`, or else a status."""
    if outer and outer.stack:
        if outer.stack.calls[-1:] == [outer] and outer.thread == threading.get_ident():
            return outer.stack
        parent = outer.region
    else:
        own: Stack | None = getattr(_thread, "stack", None)
        if not (own and own.calls and own.process == os.getpid()):
            base: int = quick.pm_internal_task_innermost(0)
            _thread.stack = own = Stack(0, base)
            return own if base >= 0 else base
        parent = own.base
    number: int = quick.pm_internal_task_open(parent)
    return Stack(number, parent) if number >= 0 else number


def begin(name: bytes) -> Call:
    call = Call(name, innermost())
    stack = _stack_under(call.outer)
    if isinstance(stack, int):
        call.refusal = (stack, message())
        return call
    status = quick.pm_internal_task_begin(stack.number, name)
    if status < 0:
        call.refusal = (status, message())
    call.stack, call.region = stack, max(quick.pm_internal_task_innermost(stack.number), 0)
    stack.calls.append(call)
    stack.open_count += 1
    _innermost.set(call)
    return call


def end(call: Call) -> None:
    stack, call.stack = _stack_of(call), None
    if stack:
        quick.pm_internal_task_end(stack.number, call.name)
        if call in stack.calls:
            del stack.calls[stack.calls.index(call) :]
        stack.open_count -= 1
        if stack.number and not stack.open_count:
            quick.pm_internal_task_close(stack.number)


def ending(calls: dict[Call, None]) -> Call | None:
    """Which of one region's open `calls` this task is about to end, if any."""
    thread, own = threading.get_ident(), innermost()
    while own and (own not in calls or own.thread != thread):
        own = own.outer
    # An async generator may be closed by another task than the one that ran it.
    return own or next((call for call in reversed(list(calls)) if call.thread == thread), None)


def add_work(unit: bytes, amount: float) -> int:
    """Returns a status."""
    call = innermost()
    own: Stack | None = getattr(_thread, "stack", None)
    if call and call.stack:
        return int(quick.pm_internal_task_work(call.stack.number, call.region, unit, amount))
    if own and own.calls and own.process == os.getpid():
        # Another task has gone on with the thread's stack, and its region must not get the work.
        return int(quick.pm_internal_task_work(0, own.base, unit, amount))
    return int(quick.pm_add_work(unit, amount))
