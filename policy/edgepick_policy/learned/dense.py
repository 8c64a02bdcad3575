"""One fully connected layer. Over half of its inputs are usually 0, and those are skipped."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from edgepick_policy.jit.compiled import Array, compiled_for_vectors
from edgepick_policy.jit.interpreted import INTERPRETED

BLOCK = 64  # outputs that are summed together in vector registers
_CACHE_LINE = 64


def aligned(array: Array) -> Array:
    """A copy that starts on a cache line. Vector loads that straddle two take twice as long."""
    memory = np.empty(array.nbytes + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def _plain_block(
    inputs: Array, used: Array, weights: Array, biases: Array, outputs: Array, first: int
) -> None:
    block = slice(first, first + BLOCK)
    outputs[block] = biases[block] + inputs[used] @ weights[used, block]


@intrinsic  # type: ignore[untyped-decorator]
def _vector_block(_: Any, inputs: Any, used: Any, weights: Any, biases: Any, outputs: Any, first: Any) -> Any:
    """`_plain_block` in LLVM's portable vectors. A loop keeps its sums in memory, and is 3 times slower."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        x, rows, w, b, out = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in range(5)
        )
        vector = ir.VectorType(ir.FloatType(), BLOCK)

        def block_of(array: Any, start: Any) -> Any:
            at = builder.add(start, arguments[5])
            if context.enable_boundscheck:
                cgutils.do_boundscheck(context, builder, builder.add(at, at.type(BLOCK - 1)), array.nitems)
            return builder.bitcast(builder.gep(array.data, [at]), vector.as_pointer())

        zero, lanes = arguments[5].type(0), ir.VectorType(ir.IntType(32), BLOCK)([0] * BLOCK)
        sums = cgutils.alloca_once_value(builder, builder.load(block_of(b, zero), align=4))
        with cgutils.for_range(builder, rows.nitems) as loop:
            index = builder.load(builder.gep(rows.data, [loop.index]))
            value = builder.insert_element(vector(None), builder.load(builder.gep(x.data, [index])), zero)
            row = builder.load(block_of(w, builder.mul(index, out.nitems)), align=4)
            product = builder.fmul(builder.shuffle_vector(value, value, lanes), row, flags=["contract"])
            builder.store(builder.fadd(builder.load(sums), product, flags=["contract"]), sums)
        builder.store(builder.load(sums), block_of(out, zero), align=4)

    if used == types.intp[::1] and all(
        array.dtype == types.float32 and array.layout == "C" for array in (inputs, weights, biases, outputs)
    ):
        return types.void(inputs, used, weights, biases, outputs, types.intp), generate
    return None


_dense_block = _plain_block if INTERPRETED else _vector_block


@compiled_for_vectors
def dense(inputs: Array, start: int, weights: Array, biases: Array, outputs: Array, scratch: Array) -> None:
    """Adds to `biases` what the inputs from number `start` give. `scratch` has room for an index of each."""
    width = len(outputs)
    if width == 1:
        total, column = biases[0], weights.flat
        for i in range(start, len(inputs)):
            total += inputs[i] * column[i]
        outputs[0] = total
        return
    count = 0
    for i in range(start, len(inputs)):  # with no branch, which would be mispredicted half the time
        scratch[np.uintp(count)] = i
        count += inputs[np.uintp(i)] != 0
    used = scratch[:count]
    for first in range(0, width - BLOCK + 1, BLOCK):
        _dense_block(inputs, used, weights, biases, outputs, first)
    for j in range(width - width % BLOCK, width):
        total = biases[j]
        for i in used:
            total += inputs[i] * weights[i, j]
        outputs[j] = total
