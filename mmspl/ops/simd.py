"""A matrix product for numba kernels, on explicit SIMD vectors.

BLAS is slow if a dimension is only 16, and numba's loop vectorizer does not keep a tile of sums in
registers.
"""

from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from mmspl.structures.array_types import Float32Array

# A tile's sums fill 12 of the 16 registers of AVX2. LLVM splits the vectors to suit any CPU.
_TILE_HEIGHT = 6
TILE_WIDTH = 16


@njit(cache=True, nogil=True)
def multiply_matrices(
    output: Float32Array, left: Float32Array, right: Float32Array, accumulate: bool
) -> None:
    """Write ``left @ right`` to ``output``, without checking the shapes.

    Args:
        output: (M, N) with contiguous rows. N must be a multiple of ``TILE_WIDTH``.
        left: (M, K) with any strides.
        right: (K, N) with contiguous rows.
        accumulate: Add the product to the values in ``output``, instead of replacing them.
    """
    row_count, column_count = output.shape
    tiled_row_count = row_count - row_count % _TILE_HEIGHT
    for row in range(0, tiled_row_count, _TILE_HEIGHT):
        for column in range(0, column_count, TILE_WIDTH):
            _multiply_tile((output, left, right), row, column, accumulate, _TILE_HEIGHT)
    for row in range(tiled_row_count, row_count):
        for column in range(0, column_count, TILE_WIDTH):
            _multiply_tile((output, left, right), row, column, accumulate, 1)


def _declare_tile_product(
    typing_context: Any, arrays: Any, row: Any, column: Any, accumulate: Any, height: Any
) -> Any:
    """Return the signature and the code generator of ``_multiply_tile``."""
    return types.void(arrays, types.intp, types.intp, types.boolean, height), _emit_tile_product


def _emit_tile_product(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """Emit the LLVM instructions of ``_multiply_tile``."""
    arrays, first_row, column, accumulate, _ = arguments
    output, left, right = (
        (array_type, context.make_array(array_type)(context, builder, array))
        for array_type, array in zip(
            signature.args[0], cgutils.unpack_tuple(builder, arrays), strict=True
        )
    )
    rows = [builder.add(first_row, column.type(i)) for i in range(signature.args[4].literal_value)]
    broadcast_mask = ir.VectorType(ir.IntType(32), TILE_WIDTH)(None)

    def get_pointer(array: Any, indices: list[Any], width: int = TILE_WIDTH) -> Any:
        pointer = cgutils.get_item_pointer(context, builder, array[0], array[1], indices)
        return builder.bitcast(pointer, ir.VectorType(ir.FloatType(), width).as_pointer())

    zeros = ir.VectorType(ir.FloatType(), TILE_WIDTH)(None)
    sums = [cgutils.alloca_once_value(builder, zeros) for _ in rows]
    with builder.if_then(accumulate):
        for row, total in zip(rows, sums, strict=True):
            builder.store(builder.load(get_pointer(output, [row, column]), align=4), total)
    with cgutils.for_range(builder, builder.extract_value(right[1].shape, 0)) as loop:
        vector = builder.load(get_pointer(right, [loop.index, column]), align=4)
        for row, total in zip(rows, sums, strict=True):
            scalar = builder.load(get_pointer(left, [row, loop.index], width=1), align=4)
            factors = builder.shuffle_vector(scalar, scalar, broadcast_mask)
            product = builder.fmul(factors, vector, flags=['contract'])
            builder.store(builder.fadd(builder.load(total), product, flags=['contract']), total)
    for row, total in zip(rows, sums, strict=True):
        builder.store(builder.load(total), get_pointer(output, [row, column]), align=4)


# Computes the tile of the output that starts at (row, column). `height` must be a constant.
_multiply_tile: Any = intrinsic(prefer_literal=True)(_declare_tile_product)
