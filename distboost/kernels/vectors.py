"""A vector type for kernels. `Vector` is an LLVM vector, which LLVM splits to fit whatever CPU it finds.

Operators work element by element and keep the elements' type: integers wrap round, and a scalar operand is cast to
that type and repeated. Comparisons give boolean vectors. Most functions here exist only inside kernels.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from distboost.kernels.compiler import inline, kernel

BLOCK = 32
"""Rows in one vector. Arrays that kernels read by blocks are padded to a multiple of it."""


def padded(rows: int) -> int:
    """Round a number of rows up to whole blocks."""
    return -(-rows // BLOCK) * BLOCK


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Allocate zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def read_only(array: np.ndarray) -> np.ndarray:
    """Give a contiguous, read-only view, since Numba compiles anew for arrays that differ in either."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@kernel
def aligned_scratch(count: int, dtype: Any) -> np.ndarray:
    """Allocate, inside a kernel, a flat array that starts on a cache line. Its content is undefined."""
    raw = np.empty(count + 64, dtype)
    start = -np.int64(raw.ctypes.data) % 64 // raw.itemsize
    return raw[start : start + count]


class Vector(types.Type):
    """Numba's type for `count` elements of one `dtype`."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = types.unliteral(dtype), count
        super().__init__(f"Vector({self.dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.count))


def _count(count: Any) -> int | None:
    """Read a vector's length from a constant, or from a tuple's length, so that one kernel can serve several."""
    return count.count if isinstance(count, types.UniTuple) else getattr(count, "literal_value", None)


def _shuffle(builder: Any, first: Any, second: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(order))(list(order)))


def _spread(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    empty = context.get_value_type(vector)(None)
    first = builder.insert_element(empty, context.cast(builder, value, given, vector.dtype), ir.IntType(32)(0))
    return _shuffle(builder, first, first, [0] * vector.count)


def _pointer(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(vector).as_pointer())


def _call(builder: Any, name: str, vector: Vector, returns: Any, value: Any) -> Any:
    letter = "f" if isinstance(vector.dtype, types.Float) else "i"
    name = f"llvm.{name}.v{vector.count}{letter}{vector.dtype.bitwidth}"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, ir.FunctionType(returns, [value.type]), name), [value]
    )


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, count: Any) -> Any:
    """Load `count` elements of a C-contiguous array, from its flat `index` on."""
    if not (size := _count(count)):
        return None
    vector = Vector(array.dtype, size)
    return vector(array, index, count), lambda c, b, s, a: b.load(_pointer(c, b, s, a, vector), align=1)


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Store a vector into a C-contiguous array of its type, from the flat `index` on."""

    def build(c: Any, b: Any, s: Any, a: Any) -> None:
        b.store(a[2], _pointer(c, b, s, a, vector), align=1)

    return (types.void(array, index, vector), build) if array.dtype == vector.dtype else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching a flat index into the second-level cache. An index outside the array is harmless."""

    def build(c: Any, b: Any, s: Any, a: Any) -> None:
        address, number = _pointer(c, b, s, a, Vector(types.int8, 1)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        b.call(cgutils.get_or_insert_function(b.module, kind, "llvm.prefetch.p0"), [address, *map(number, (0, 2, 1))])

    return types.void(array, index), build


@intrinsic(prefer_literal=True)
def repeat(_: Any, value: Any, count: Any) -> Any:
    """Make a vector of `count` copies of a scalar."""
    if not (size := _count(count)):
        return None
    vector = Vector(value, size)
    return vector(value, count), lambda c, b, s, a: _spread(c, b, a[0], value, vector)


@intrinsic
def convert(_: Any, vector: Any, to: Any) -> Any:
    """Convert the values to a type such as `np.int32`, or an array's `dtype`. Floats are cut towards zero."""
    old, result = vector.dtype, Vector(to.dtype, vector.count)
    if isinstance(old, types.Float):
        cast = "fptosi" if isinstance(to.dtype, types.Integer) else "fpext" if old.bitwidth == 32 else "fptrunc"
    elif isinstance(to.dtype, types.Float):
        cast = "sitofp"
    elif old == types.boolean or old.bitwidth < to.dtype.bitwidth:
        cast = "sext" if getattr(old, "signed", False) else "zext"
    else:
        cast = "trunc"
    return result(vector, to), lambda c, b, s, a: getattr(b, cast)(a[0], c.get_value_type(result))


@intrinsic
def reinterpret(_: Any, vector: Any, to: Any) -> Any:
    """View the same bits as elements of another type."""
    result = Vector(to.dtype, vector.count * vector.dtype.bitwidth // to.dtype.bitwidth)
    return result(vector, to), lambda c, b, s, a: b.bitcast(a[0], c.get_value_type(result))


@intrinsic
def where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    """Take `yes` where the mask is set and `no` elsewhere. Either may be a scalar."""
    vector = yes if isinstance(yes, Vector) else no if isinstance(no, Vector) else Vector(yes, mask.count)

    def build(c: Any, b: Any, s: Any, a: Any) -> Any:
        return b.select(a[0], _spread(c, b, a[1], s.args[1], vector), _spread(c, b, a[2], s.args[2], vector))

    return vector(mask, yes, no), build


@intrinsic
def ceil(_: Any, vector: Any) -> Any:
    """Round floats up."""
    return vector(vector), lambda c, b, s, a: _call(b, "ceil", vector, a[0].type, a[0])


def _reduction(name: str) -> Any:
    def typer(_: Any, vector: Any) -> Any:
        return vector.dtype(vector), lambda c, b, s, a: _call(
            b, f"vector.reduce.{name}", vector, a[0].type.element, a[0]
        )

    return intrinsic(typer)


total, largest = _reduction("add"), _reduction("smax")


@intrinsic
def float_total(_: Any, vector: Any) -> Any:
    """Sum floats by adding one half to the other, which is the same order on every CPU."""

    def build(c: Any, b: Any, s: Any, a: Any) -> Any:
        value, count = a[0], vector.count
        while count := count // 2:
            value = b.fadd(*(_shuffle(b, value, value, range(start, start + count)) for start in (0, count)))
        return b.extract_element(value, ir.IntType(32)(0))

    return vector.dtype(vector), build


@intrinsic
def running_total(_: Any, vector: Any, width: Any) -> Any:
    """Take integers as groups of `len(width)`, and give the sum of each group and all before it."""

    def build(c: Any, b: Any, s: Any, a: Any) -> Any:
        value, count, step = a[0], vector.count, width.count
        while step < count:
            value = b.add(value, _shuffle(b, value.type(None), value, range(count - step, 2 * count - step)))
            step *= 2
        return value

    return vector(vector, width), build


@intrinsic
def repeat_last(_: Any, vector: Any, width: Any) -> Any:
    """Fill a vector with copies of its last `len(width)` elements."""
    order = [vector.count - width.count + i % width.count for i in range(vector.count)]
    return vector(vector, width), lambda c, b, s, a: _shuffle(b, a[0], a[0], order)


@intrinsic
def interleave(_: Any, first: Any, second: Any) -> Any:
    """Give first[0], second[0], first[1], second[1] and so on."""
    order = [i + half for i in range(first.count) for half in (0, first.count)]
    return Vector(first.dtype, len(order))(first, second), lambda c, b, s, a: _shuffle(b, a[0], a[1], order)


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """Pack a mask into an integer, whose bit i is element i."""
    return types.int64(mask), lambda c, b, s, a: b.zext(b.bitcast(a[0], ir.IntType(mask.count)), ir.IntType(64))


@intrinsic
def lowest_bit(_: Any, value: Any) -> Any:
    """Give the index of the lowest set bit of an integer that is not 0."""
    return value(value), lambda c, b, s, a: b.cttz(a[0], ir.IntType(1)(1))


def minimum(a: Any, b: Any) -> Any:
    """Give the smaller of each pair of elements."""
    raise NotImplementedError("only inside kernels")


def maximum(a: Any, b: Any) -> Any:
    """Give the larger of each pair of elements."""
    raise NotImplementedError("only inside kernels")


@inline
def absolute(vector: Any) -> Any:
    """Give each element's absolute value."""
    return maximum(vector, vector * -1)


@inline
def copy_blocks(source: np.ndarray, start: int, count: int, target: np.ndarray, at: int) -> None:
    """Copy `count` elements between flat arrays, into the target's type. It copies whole blocks, and so may overrun."""
    for j in range(0, count, BLOCK):
        store(target, at + j, convert(load(source, start + j, BLOCK), target.dtype))


def _binary(function: Callable[..., Any], emit: Callable[..., Any], compares: bool = False) -> None:
    """Teach Numba a function of a vector and a vector or scalar, whose instructions come from `emit`."""

    @type_callable(function)
    def typing(_: Any) -> Any:
        def typer(a: Any, b: Any) -> Any:
            if isinstance(a, Vector) and (a == b or isinstance(b, types.Number | types.Boolean)):
                return Vector(types.boolean, a.count) if compares else a
            return None

        return typer

    @lower_builtin(function, Vector, types.Any)
    def lowering(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, other = signature.args
        floats = isinstance(vector.dtype, types.Float)
        return emit(builder, floats, args[0], _spread(context, builder, args[1], other, vector))


def _instruction(on_integers: str, on_floats: str = "") -> Callable[..., Any]:
    return lambda builder, floats, a, b: getattr(builder, on_floats if floats else on_integers)(a, b)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, floats, a, b: (builder.fcmp_ordered if floats else builder.icmp_signed)(sign, a, b)


def _selection(sign: str) -> Callable[..., Any]:
    return lambda builder, floats, a, b: builder.select(_comparison(sign)(builder, floats, a, b), a, b)


for _name, _instructions in {
    "add": ("add", "fadd"),
    "sub": ("sub", "fsub"),
    "mul": ("mul", "fmul"),
    "truediv": ("", "fdiv"),
    "and": ("and_",),
    "or": ("or_",),
    "xor": ("xor",),
    "lshift": ("shl",),
    "rshift": ("ashr",),
}.items():
    _binary(getattr(operator, f"__{_name}__"), _instruction(*_instructions))
    _binary(getattr(operator, f"__i{_name}__"), _instruction(*_instructions))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _binary(getattr(operator, _name), _comparison(_sign), compares=True)
_binary(minimum, _selection("<"))
_binary(maximum, _selection(">"))
