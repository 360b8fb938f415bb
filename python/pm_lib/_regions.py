"""Named regions, as `with` blocks and decorators."""

from __future__ import annotations

import functools
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from ctypes import c_size_t
from typing import Any, TypeVar, cast, overload

from . import _tasks
from ._library import encode, message, quick, refuse

Function = TypeVar("Function", bound=Callable[..., Any])
Sync = Callable[[], object]

# Looked up once, and with no argtypes, which would double their cost.
_begin, _end, _add_work = quick.pm_internal_begin, quick.pm_end, quick.pm_add_work
# asyncio is slow to import, so it is only looked up: until it is imported, no loop can be running.
_module = sys.modules.get


class Region:
    """A phase of the program, from `region`. It can be entered again, and by many threads."""

    __module__ = "pm_lib"
    __slots__ = ("_calls", "_length", "_name", "_sync")

    def __init__(self, name: str, sync: Sync | None = None) -> None:
        self._name = encode(name)
        self._length = c_size_t.from_param(len(self._name))
        self._sync = sync
        self._calls: dict[_tasks.Call, None] = {}
        """Its open calls that began inside an event loop, as an ordered set."""

    def __repr__(self) -> str:
        return f"pm_lib.region({self._name.decode()!r})"

    def __enter__(self) -> None:
        if self._sync:
            self._sync()
        asyncio = _module("_asyncio")
        if asyncio and asyncio._get_running_loop():
            call = _tasks.begin(self._name)
            self._calls[call] = None
            if call.refusal:
                self._refuse(*call.refusal)
        elif status := _begin(self._name, self._length):
            self._refuse(status, message())

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if self._sync or self._calls:
            self._end(waits=kind is None)
        else:
            # An end out of order still takes effect, and the report has a note on it.
            _end(self._name)

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        self.__exit__(kind, error, traceback)

    def _end(self, waits: bool) -> None:
        try:
            if waits and self._sync:
                self._sync()
        finally:
            call = _tasks.ending(self._calls) if self._calls else None
            if call:
                del self._calls[call]
                _tasks.end(call)
            else:
                _end(self._name)

    def _refuse(self, status: int, why: str) -> None:
        try:
            refuse(status, why, stacklevel=3)
        except BaseException:
            # The library expects the end of a region that it refused, and no __exit__ will come.
            self._end(waits=False)
            raise

    def __call__(self, function: Function) -> Function:
        """A coroutine is in the region until it returns, and a generator while it makes an item."""
        import inspect

        wrap: Callable[[Region, Any], Callable[..., Any]] = _around_function
        if inspect.iscoroutinefunction(function):
            wrap = _around_coroutine
        elif inspect.isgeneratorfunction(function):
            wrap = _around_generator
        elif inspect.isasyncgenfunction(function):
            wrap = _around_async_generator
        return cast(Function, functools.wraps(function)(wrap(self, function)))


def _around_function(region: Region, function: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with region:
            return function(*args, **kwargs)

    return wrapper


def _around_coroutine(
    region: Region, function: Callable[..., Awaitable[Any]]
) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        with region:
            return await function(*args, **kwargs)

    return wrapper


def _around_generator(
    region: Region, function: Callable[..., Generator[Any, Any, Any]]
) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        generator = function(*args, **kwargs)
        resume: Callable[[Any], Any] = generator.send
        value = None
        while True:
            try:
                with region:
                    item = resume(value)
            except StopIteration as stop:
                return stop.value
            try:
                resume, value = generator.send, (yield item)
            except GeneratorExit:
                generator.close()
                raise
            except BaseException as error:  # noqa: BLE001, since the generator gets it
                resume, value = generator.throw, error

    return wrapper


def _around_async_generator(
    region: Region, function: Callable[..., AsyncGenerator[Any, Any]]
) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        generator = function(*args, **kwargs)
        resume: Callable[[Any], Awaitable[Any]] = generator.asend
        value = None
        while True:
            try:
                with region:
                    item = await resume(value)
            except StopAsyncIteration:
                return
            try:
                resume, value = generator.asend, (yield item)
            except GeneratorExit:
                await generator.aclose()
                raise
            except BaseException as error:  # noqa: BLE001, since the generator gets it
                resume, value = generator.athrow, error

    return wrapper


# A cache by name, since making a Region costs as much as entering it.
_known: dict[object, Region] = {}
_MOST_KNOWN = 4096


@overload
def region(name: str, *, sync: Sync | None = None) -> Region: ...
@overload
def region(name: Function) -> Function: ...
def region(name: Any, *, sync: Sync | None = None) -> Any:
    """A `with` block or a decorator that marks a phase of the program.

    Regions nest, also with those of C and Fortran extensions. A bare `@region` takes the
    function's name. `sync`, such as `torch.cuda.synchronize`, is called before the region begins
    and before it ends, so that it has the GPU's work that was started in it.
    """
    if sync is None and (known := _known.get(name)):
        return known
    if callable(name):
        return Region(name.__qualname__, sync)(name)
    new = Region(name, sync)
    if sync is None and len(_known) < _MOST_KNOWN:
        _known[name] = new
    return new


def add_work(unit: str, amount: float) -> None:
    """Adds work, such as "sample" or "flop", to the innermost open region."""
    asyncio = _module("_asyncio")
    add = _tasks.add_work if asyncio and asyncio._get_running_loop() else _add_work
    if status := add(encode(unit), float(amount)):
        refuse(status, message(), stacklevel=2)
