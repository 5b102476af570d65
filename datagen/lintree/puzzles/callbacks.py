"""Lets a kernel call a Python function, which is how rules that are written in plain Python serve the kernels.

The call goes straight through Python's C API, which takes a fraction of the time of ctypes or numba's `objmode`. The
function is linked by name, so a kernel that calls it can still be cached. An exception that it raises passes through
the kernels to their caller.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from datagen_formats.kernel import BYTES

_NUMBER_TYPES = {int: types.int64, bool: types.boolean, float: types.float64}
# Machine code holds the address of each function, so none may ever be freed.
_LINKED: list[Callable[..., Any]] = []


def callback(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function callable from kernels, and only from there. It gets each array of bytes as `bytes`.

    Its annotation says whether it returns an `int`, a `bool`, a `float` or `bytes`. For `bytes`, the kernel passes an
    array before the other arguments. The bytes are copied into that, and the kernel gets their number.
    """
    symbol, returns = f"{function.__module__}.{function.__name__}", function.__annotations__["return"]
    result_type = types.int64 if returns is bytes else _NUMBER_TYPES[returns]
    binding.add_symbol(symbol, id(function))
    _LINKED.append(function)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        given = list(zip(signature.args[0], cgutils.unpack_tuple(builder, arguments[0]), strict=True))
        out = context.make_array(BYTES)(context, builder, given.pop(0)[1]) if returns is bytes else None
        lock = python.gil_ensure()
        objects = [_to_python(context, builder, python, kind, value) for kind, value in given]
        result = python.call_function_objargs(context.get_c_value(builder, python.pyobj.pointee, symbol), objects)
        for argument in objects:
            python.decref(argument)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            python.gil_release(lock)
            context.call_conv.return_exc(builder)
        value = (
            python.to_native_value(result_type, result).value if out is None else _copy(builder, python, result, out)
        )
        python.decref(result)
        python.gil_release(lock)
        return value

    def typed(_: Any, *given: Any) -> Any:
        return result_type(types.StarArgTuple.from_types([*map(types.unliteral, given)])), build

    return intrinsic(typed)  # type: ignore[no-any-return]


def _to_python(context: Any, builder: Any, python: Any, kind: Any, value: Any) -> Any:
    if not isinstance(kind, types.Array):
        return python.from_native_value(kind, value)
    array = context.make_array(BYTES)(context, builder, value)
    return python.bytes_from_string_and_size(array.data, array.nitems)


def _copy(builder: Any, python: Any, result: Any, out: Any) -> Any:
    """Copy as much of a `bytes` object as fits into `out`, and return the number of bytes copied."""
    data, length = cgutils.alloca_once(builder, python.cstring), cgutils.alloca_once(builder, python.py_ssize_t)
    python.bytes_as_string_and_size(result, data, length)
    count = builder.select(builder.icmp_signed("<", builder.load(length), out.nitems), builder.load(length), out.nitems)
    cgutils.raw_memcpy(builder, out.data, builder.load(data), count, 1)
    return count
