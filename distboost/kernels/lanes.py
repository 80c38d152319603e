"""A vector type for kernels: `Lanes` is an LLVM vector, which LLVM splits to fit whatever CPU it finds.

Operators work lane by lane and keep the lanes' type: integers wrap round, and a scalar operand is cast to the
lanes' type and repeated. Comparisons give boolean lanes. The functions here exist only inside kernels.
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

BLOCK = 32
"""Rows in one vector. Arrays that kernels read by blocks are padded to a multiple of it."""


def padded(rows: int) -> int:
    return -(-rows // BLOCK) * BLOCK


def aligned_empty(shape: tuple[int, ...], dtype: Any, allocate: Callable[..., np.ndarray] = np.empty) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = allocate(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    return aligned_empty(shape, dtype, np.zeros)


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = types.unliteral(dtype), count
        super().__init__(f"Lanes({self.dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count))


def _count(count: Any) -> int | None:
    """A lane count is a constant, or the length of a tuple: one kernel then compiles for several widths."""
    return count.count if isinstance(count, types.UniTuple) else getattr(count, "literal_value", None)


def _shuffle(builder: Any, first: Any, second: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(order))(list(order)))


def _spread(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    vector = context.get_value_type(lanes)
    first = builder.insert_element(vector(None), context.cast(builder, value, given, lanes.dtype), ir.IntType(32)(0))
    return _shuffle(builder, first, first, [0] * lanes.count)


def _pointer(context: Any, builder: Any, signature: Any, args: Any, lanes: Lanes) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(lanes).as_pointer())


def _call(builder: Any, name: str, lanes: Lanes, returns: Any, value: Any) -> Any:
    letter = "f" if isinstance(lanes.dtype, types.Float) else "i"
    name = f"llvm.{name}.v{lanes.count}{letter}{lanes.dtype.bitwidth}"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, ir.FunctionType(returns, [value.type]), name), [value]
    )


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, count: Any) -> Any:
    """`count` elements of a C-contiguous array, from its flat `index` on."""
    if not (size := _count(count)):
        return None
    lanes = Lanes(array.dtype, size)
    return lanes(array, index, count), lambda c, b, s, a: b.load(_pointer(c, b, s, a, lanes), align=1)


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def build(c: Any, b: Any, s: Any, a: Any) -> None:
        b.store(a[2], _pointer(c, b, s, a, lanes), align=1)

    return (types.void(array, index, lanes), build) if array.dtype == lanes.dtype else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching a flat index into the second-level cache. An index outside the array is harmless."""

    def build(c: Any, b: Any, s: Any, a: Any) -> None:
        address, number = _pointer(c, b, s, a, Lanes(types.int8, 1)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        b.call(cgutils.get_or_insert_function(b.module, kind, "llvm.prefetch.p0"), [address, *map(number, (0, 2, 1))])

    return types.void(array, index), build


@intrinsic(prefer_literal=True)
def repeat(_: Any, value: Any, count: Any) -> Any:
    if not (size := _count(count)):
        return None
    lanes = Lanes(value, size)
    return lanes(value, count), lambda c, b, s, a: _spread(c, b, a[0], value, lanes)


@intrinsic
def convert(_: Any, lanes: Any, to: Any) -> Any:
    """The same values in another type: `np.int32`, say, or an array's `dtype`. Floats are cut towards zero."""
    old, result = lanes.dtype, Lanes(to.dtype, lanes.count)
    if isinstance(old, types.Float):
        cast = "fptosi" if isinstance(to.dtype, types.Integer) else "fpext" if old.bitwidth == 32 else "fptrunc"
    elif isinstance(to.dtype, types.Float):
        cast = "sitofp"
    elif old == types.boolean or old.bitwidth < to.dtype.bitwidth:
        cast = "sext" if getattr(old, "signed", False) else "zext"
    else:
        cast = "trunc"
    return result(lanes, to), lambda c, b, s, a: getattr(b, cast)(a[0], c.get_value_type(result))


@intrinsic
def reinterpret(_: Any, lanes: Any, to: Any) -> Any:
    """The same bits as lanes of another type."""
    result = Lanes(to.dtype, lanes.count * lanes.dtype.bitwidth // to.dtype.bitwidth)
    return result(lanes, to), lambda c, b, s, a: b.bitcast(a[0], c.get_value_type(result))


@intrinsic
def where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    lanes = yes if isinstance(yes, Lanes) else no if isinstance(no, Lanes) else Lanes(yes, mask.count)

    def build(c: Any, b: Any, s: Any, a: Any) -> Any:
        return b.select(a[0], _spread(c, b, a[1], s.args[1], lanes), _spread(c, b, a[2], s.args[2], lanes))

    return lanes(mask, yes, no), build


@intrinsic
def ceil(_: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda c, b, s, a: _call(b, "ceil", lanes, a[0].type, a[0])


def _reduction(name: str) -> Any:
    def typer(_: Any, lanes: Any) -> Any:
        return lanes.dtype(lanes), lambda c, b, s, a: _call(b, f"vector.reduce.{name}", lanes, a[0].type.element, a[0])

    return intrinsic(typer)


total, largest = _reduction("add"), _reduction("smax")


@intrinsic
def float_total(_: Any, lanes: Any) -> Any:
    """The sum of float lanes, half added to half, which is the same order on every CPU."""

    def build(c: Any, b: Any, s: Any, a: Any) -> Any:
        value, count = a[0], lanes.count
        while count := count // 2:
            value = b.fadd(*(_shuffle(b, value, value, range(start, start + count)) for start in (0, count)))
        return b.extract_element(value, ir.IntType(32)(0))

    return lanes.dtype(lanes), build


@intrinsic
def interleave(_: Any, first: Any, second: Any) -> Any:
    """first[0], second[0], first[1], second[1], ..."""
    order = [i + half for i in range(first.count) for half in (0, first.count)]
    return Lanes(first.dtype, len(order))(first, second), lambda c, b, s, a: _shuffle(b, a[0], a[1], order)


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """An integer whose bit i is lane i."""
    return types.int64(mask), lambda c, b, s, a: b.zext(b.bitcast(a[0], ir.IntType(mask.count)), ir.IntType(64))


@intrinsic
def lowest_bit(_: Any, value: Any) -> Any:
    return value(value), lambda c, b, s, a: b.cttz(a[0], ir.IntType(1)(1))


def minimum(a: Any, b: Any) -> Any:
    raise NotImplementedError("only inside kernels")


def maximum(a: Any, b: Any) -> Any:
    raise NotImplementedError("only inside kernels")


def _binary(function: Callable[..., Any], emit: Callable[..., Any], compares: bool = False) -> None:
    @type_callable(function)
    def typing(_: Any) -> Any:
        def typer(a: Any, b: Any) -> Any:
            if isinstance(a, Lanes) and (a == b or isinstance(b, types.Number | types.Boolean)):
                return Lanes(types.boolean, a.count) if compares else a
            return None

        return typer

    @lower_builtin(function, Lanes, types.Any)
    def lowering(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, other = signature.args
        floats = isinstance(lanes.dtype, types.Float)
        return emit(builder, floats, args[0], _spread(context, builder, args[1], other, lanes))


def _instruction(on_integers: str, on_floats: str = "") -> Callable[..., Any]:
    return lambda builder, floats, a, b: getattr(builder, on_floats if floats else on_integers)(a, b)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, floats, a, b: (builder.fcmp_ordered if floats else builder.icmp_signed)(sign, a, b)


def _choice(sign: str) -> Callable[..., Any]:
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
_binary(minimum, _choice("<"))
_binary(maximum, _choice(">"))
