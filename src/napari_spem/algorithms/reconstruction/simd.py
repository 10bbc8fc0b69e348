"""Two operations on short runs of float32, as vector instructions, which numba does not find."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_intrinsic: Any = intrinsic  # callers do not pass the first argument
_FLOAT, _LANE = ir.FloatType(), ir.IntType(32)


@_intrinsic
def add_scaled(_: Any, array: Any, start: Any, scale: Any, values: Any) -> Any:
    """Do `array[start : start + len(values)] += scale * values`, for a tuple of values."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        width = len(values)
        data = context.make_array(array)(context, builder, arguments[0]).data
        run = _pointer(builder, data, arguments[1], width)
        terms = _vector(builder, [builder.extract_value(arguments[3], i) for i in range(width)])
        total = _multiply_add(builder, arguments[2], terms, builder.load(run, align=4))
        builder.store(total, run, align=4)

    return types.none(array, start, types.float32, values), generate


@_intrinsic
def mix_four(_: Any, array: Any, starts: Any, scales: Any) -> Any:
    """The tuple `sum(scale * array[start : start + 4])`, over tuples of starts and scales."""
    result = types.UniTuple(types.float32, 4)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        total = ir.Constant(ir.VectorType(_FLOAT, 4), None)
        for term in range(len(starts)):
            start, scale = (builder.extract_value(each, term) for each in arguments[1:])
            run = builder.load(_pointer(builder, data, start, 4), align=4)
            total = _multiply_add(builder, scale, run, total)
        lanes = [builder.extract_element(total, _LANE(lane)) for lane in range(4)]
        return context.make_tuple(builder, result, lanes)

    return result(array, starts, types.UniTuple(types.float32, len(starts))), generate


def _pointer(builder: Any, data: Any, start: Any, width: int) -> Any:
    return builder.bitcast(builder.gep(data, [start]), ir.VectorType(_FLOAT, width).as_pointer())


def _vector(builder: Any, lanes: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(_FLOAT, len(lanes)), None)
    for lane, value in enumerate(lanes):
        vector = builder.insert_element(vector, value, _LANE(lane))
    return vector


def _multiply_add(builder: Any, scale: Any, vector: Any, total: Any) -> Any:
    product = builder.fmul(_vector(builder, [scale] * vector.type.count), vector, flags=["fast"])
    return builder.fadd(total, product, flags=["fast"])
