"""The decorators and primitives with which numba compiles Python into *kernels*, the machine code of the hot paths.

Kernels never allocate memory and do not hold the GIL. Python hands them their arrays, and calls them again with larger
ones when they report that an array is full. Bytes are signed, because numba turns arithmetic that mixes signed and
unsigned integers into floats.
"""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic
from numpy.typing import NDArray

from datagen_formats.files import cache_home

Function = TypeVar("Function", bound=Callable[..., Any])

Bytes = NDArray[np.int8]
Ints = NDArray[np.int32]
Records = Any
"""A numpy array of records, whose fields a kernel reads as attributes."""
Record = Any

BYTES = numba.types.int8[::1]
INTS = numba.types.int32[::1]

int64 = cast(Callable[[Any], int], np.int64)
"""Convert to a 64-bit integer. Otherwise numba compiles a callee once more for each integer type or constant passed."""

# Turning off numba's runtime (`_nrt`) removes reference counting, which would cost more than the puzzles' rules do.
_OPTIONS = {"nogil": True, "_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's cache on disk, except that loading from it does not first import the whole compiler.

    That import is a fifth of a short run. If a kernel has to be compiled after all, numba does it then.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the result on disk."""
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder()
    try:
        compiled = numba.njit(**_OPTIONS)(function)
        compiled._cache = _KernelCache(function)
        return cast(Function, compiled)
    finally:
        numba.config.CACHE_DIR = theirs


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. It is inlined into its callers."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def public_helper(function: Function) -> Function:
    """Compile a helper that users may call. It takes longer to compile, but is safe to call from Python too."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


def view(function: Function) -> Function:
    """Compile a helper that returns a slice of an array, which numba allows only if the helper is inlined first."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def _stack_array(_: Any, length: Any, dtype: Any) -> Any:
    array_type = numba.types.Array(dtype.dtype, 1, "C")

    def build(context: Any, builder: Any, *_: Any) -> Any:
        item = context.get_data_type(array_type.dtype)
        data = cgutils.alloca_once(builder, item, size=length.literal_value)
        size = context.get_abi_sizeof(item)
        array = context.make_array(array_type)(context, builder)
        shape = [cgutils.intp_t(length.literal_value)]
        return context.populate_array(
            array, data=data, shape=shape, strides=[cgutils.intp_t(size)], itemsize=size, meminfo=None
        )._getvalue()

    return array_type(length, dtype), build


stack_array: Callable[[int, Any], Any] = intrinsic(prefer_literal=True)(_stack_array)
"""`scratch(100, np.int32)` in a kernel is an array on the stack, not cleared. The length must be a constant."""


def _reinterpret(_: Any, data: Any, dtype: Any) -> Any:
    array_type = numba.types.Array(dtype.dtype, 1, "C")

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        given, item = context.make_array(data)(context, builder, arguments[0]), context.get_data_type(dtype.dtype)
        size = cgutils.intp_t(context.get_abi_sizeof(item))
        shape = [builder.udiv(builder.mul(given.nitems, cgutils.intp_t(data.dtype.bitwidth // 8)), size)]
        array = context.make_array(array_type)(context, builder)
        items = builder.bitcast(given.data, item.as_pointer())
        return context.populate_array(
            array, data=items, shape=shape, strides=[size], itemsize=size, meminfo=None
        )._getvalue()

    return array_type(data, dtype), build


reinterpret: Callable[[Any, Any], Any] = intrinsic(_reinterpret)
"""`reinterpret(data, np.int32)` in a kernel is the same memory, seen as an array of another type."""


def _address(context: Any, builder: Any, array: Any, at: Any, length: Any) -> Any:
    """Return the address of `array[at]`. If numba checks bounds, check that `length` bytes from there are inside."""
    array = context.make_array(BYTES)(context, builder, array)
    if context.enable_boundscheck:
        for end in (at, builder.add(at, length)):
            cgutils.do_boundscheck(context, builder, end, builder.add(array.nitems, at.type(1)))
    return builder.gep(array.data, [at])


def _copy(_: Any, out: Any, at: Any, source: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        given = context.make_array(BYTES)(context, builder, arguments[2])
        cgutils.raw_memmove(
            builder, _address(context, builder, arguments[0], arguments[1], given.nitems), given.data, given.nitems, 1
        )

    return numba.types.none(BYTES, numba.types.int64, BYTES), build


copy: Callable[[Bytes, int, Bytes], None] = intrinsic(_copy)
"""`copy(out, at, source)` in a kernel is C's `memmove`, which for a few bytes is much faster than a loop."""


def _word_at(_: Any, data: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address = _address(context, builder, arguments[0], arguments[1], cgutils.intp_t(8))
        return builder.load(builder.bitcast(address, cgutils.intp_t.as_pointer()), align=1)

    return numba.types.uint64(BYTES, numba.types.int64), build


word_at: Callable[[Bytes, int], np.uint64] = intrinsic(_word_at)
"""`word_at(data, at)` in a kernel reads eight bytes as one unsigned number."""


@cache
def _cache_folder() -> str:
    """Return a cache folder named by a hash of all kernel source, since numba misses changes to a callee in another
    file.
    """
    packages = (find_spec(name) for name in ("datagen_formats", "datagen"))
    roots = [Path(package.origin).parent for package in packages if package and package.origin]
    digest = hashlib.sha256(repr((numba.__version__, numba.config.BOUNDSCHECK)).encode())
    for path in (path for root in roots for path in sorted(root.rglob("*.py"))):
        if b"datagen_formats.kernel" in (source := path.read_bytes()):
            digest.update(source)
    return str(Path(numba.config.CACHE_DIR or cache_home(), f"kernels-{digest.hexdigest()[:16]}"))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Tells the user, once, why the first run is slow."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].targetoptions.get("_nrt") is False:
            self.given = True
            logging.getLogger("datagen").info(
                "Compiling kernels that this machine has not needed before; later runs will skip them."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
