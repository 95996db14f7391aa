"""Numba kernels for one head's self-attention within each sample, and for its gradient.

Like FlashAttention, they hold the weights of one block of queries at a time, and the gradient
recomputes them. Logits are in base 2.
"""

import math

import numpy as np
from numba import njit
from numpy.polynomial import Chebyshev, Polynomial

from mmspl.structures.array_types import Float32Array, IntArray

from .simd import TILE_WIDTH, multiply_matrices

_BLOCK_ROWS = 48
_PADDING_LOGIT = np.float32(-1e30)
# Logits further below the maximum are clipped, since arithmetic on subnormal weights is slow.
_MIN_LOGIT = np.float32(-60)
# The coefficients of a polynomial that is within 2e-7 of 2**x from -0.5 to 0.5.
_EXP2_COEFFICIENTS = tuple(
    Chebyshev.interpolate(np.exp2, 5, [-0.5, 0.5]).convert(kind=Polynomial).coef.astype(np.float32)
)


@njit(cache=True, nogil=True)
def compute_head_outputs(
    bounds: IntArray, projections: Float32Array, outputs: Float32Array, log_sums: Float32Array
) -> None:
    """Fill ``outputs`` and ``log_sums``.

    Args:
        bounds: (B, 2) the half-open rows of each sample.
        projections: (R, 3, W) the queries, keys and values.
        outputs: (R, W) for the attention's result.
        log_sums: (R,) for the logarithm of each query's softmax denominator.
    """
    width = projections.shape[2]
    for start, end in bounds:
        queries = _pad_matrix(projections[start:end, 0], math.log2(math.e) / math.sqrt(width))
        keys = _pad_matrix(projections[start:end, 1].T, 1.0)
        values = _pad_matrix(projections[start:end, 2], 1.0)
        products, sums = np.empty_like(values), np.empty(end - start, np.float32)
        buffer = np.empty((_BLOCK_ROWS, len(values)), np.float32)
        for first in range(0, end - start, _BLOCK_ROWS):
            block = slice(first, min(first + _BLOCK_ROWS, end - start))
            weights = _compute_logits(buffer, queries[block], keys, end - start)
            for row in range(len(weights)):
                maximum = _find_maximum(weights[row])
                sums[first + row] = _exponentiate_logits(weights[row], maximum)
                log_sums[start + first + row] = maximum + np.log2(sums[first + row])
            multiply_matrices(products[block], weights, values, False)
        for row, output in enumerate(outputs[start:end]):
            factor = np.float32(1) / sums[row]
            for column in range(width):
                output[column] = products[row, column] * factor


@njit(cache=True, nogil=True)
def compute_head_gradients(
    bounds: IntArray,
    projections: Float32Array,
    outputs: Float32Array,
    log_sums: Float32Array,
    output_gradients: Float32Array,
    gradients: Float32Array,
) -> None:
    """Fill ``gradients``.

    Args:
        bounds: (B, 2) the half-open rows of each sample.
        projections: (R, 3, W) the queries, keys and values.
        outputs: (R, W) from ``compute_head_outputs``.
        log_sums: (R,) from the same call.
        output_gradients: (R, W) the gradient of the outputs.
        gradients: (R, 3, W) for the gradient of the projections.
    """
    width = projections.shape[2]
    for start, end in bounds:
        queries = _pad_matrix(projections[start:end, 0], math.log2(math.e) / math.sqrt(width))
        keys = _pad_matrix(projections[start:end, 1].T, 1.0)
        scaled_keys = _pad_matrix(projections[start:end, 1], 1 / math.sqrt(width))
        values = _pad_matrix(projections[start:end, 2].T, 1.0)
        padded_gradients = _pad_matrix(output_gradients[start:end], 1.0)
        output_products = np.zeros(end - start, np.float32)
        for row, output in enumerate(outputs[start:end]):
            for column in range(width):
                output_products[row] += output[column] * padded_gradients[row, column]
        gradient_sums = np.zeros((3, *queries.shape), np.float32)
        buffers = np.empty((2, _BLOCK_ROWS, len(queries)), np.float32)
        for first in range(0, end - start, _BLOCK_ROWS):
            block = slice(first, min(first + _BLOCK_ROWS, end - start))
            weights = _compute_logits(buffers[0], queries[block], keys, end - start)
            logit_gradients = buffers[1, : len(weights)]
            multiply_matrices(logit_gradients, padded_gradients[block], values, False)
            for row in range(len(weights)):
                index = start + first + row
                _backpropagate_softmax(
                    weights[row],
                    log_sums[index],
                    logit_gradients[row],
                    output_products[first + row],
                )
            multiply_matrices(gradient_sums[0, block], logit_gradients, scaled_keys, False)
            multiply_matrices(gradient_sums[1], logit_gradients.T, queries[block], True)
            multiply_matrices(gradient_sums[2], weights.T, padded_gradients[block], True)
        for index in range(3):
            # The keys' gradient is a product with the queries, which contain log2(e).
            factor = math.log(2) if index == 1 else 1.0
            _copy_scaled(gradients[start:end, index], gradient_sums[index], factor)


@njit(cache=True, nogil=True)
def _pad_matrix(matrix: Float32Array, factor: float) -> Float32Array:
    """Return ``factor * matrix``, with both sizes zero-padded to a multiple of ``TILE_WIDTH``."""
    height, width = matrix.shape
    padded = np.zeros((height + -height % TILE_WIDTH, width + -width % TILE_WIDTH), np.float32)
    _copy_scaled(padded, matrix, factor)
    return padded


@njit(cache=True, nogil=True)
def _copy_scaled(target: Float32Array, source: Float32Array, factor: float) -> None:
    """Write ``factor * source`` to ``target``, in the rows and columns that both have."""
    for row in range(min(len(source), len(target))):
        for column in range(min(source.shape[1], target.shape[1])):
            target[row, column] = source[row, column] * np.float32(factor)


@njit(cache=True, nogil=True)
def _compute_logits(
    buffer: Float32Array, queries: Float32Array, keys: Float32Array, key_count: int
) -> Float32Array:
    """Return ``queries @ keys`` in ``buffer``, with the columns after ``key_count`` masked."""
    logits = buffer[: len(queries)]
    multiply_matrices(logits, queries, keys, False)
    logits[:, key_count:] = _PADDING_LOGIT
    return logits


@njit(cache=True, nogil=True)
def _find_maximum(logits: Float32Array) -> np.float32:
    """Return the maximum by comparing integers in the same order, which LLVM vectorizes."""
    maximum = np.int32(-(2**31))
    for index in range(len(logits)):
        maximum = max(maximum, _flip_negative(np.float32(logits[index]).view(np.int32)))
    return np.int32(_flip_negative(maximum)).view(np.float32)


@njit(cache=True, nogil=True)
def _flip_negative(bits: np.int32) -> np.int32:
    """Convert a float's bits to an integer with the float's order, or back."""
    return np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF))


@njit(cache=True, nogil=True, fastmath=True)
def _exponentiate_logits(logits: Float32Array, offset: np.float32) -> np.float32:
    """Replace ``logits`` with ``2 ** (logits - offset)``, and return their sum."""
    total = np.float32(0)
    for index in range(len(logits)):
        logits[index] = _compute_exp2(logits[index] - offset)
        total += logits[index]
    return total


@njit(cache=True, nogil=True, fastmath=True)
def _backpropagate_softmax(
    logits: Float32Array, log_sum: np.float32, gradients: Float32Array, output_product: np.float32
) -> None:
    """Replace ``logits`` with the weights, and the weights' ``gradients`` with the logits'."""
    for index in range(len(logits)):
        weight = _compute_exp2(logits[index] - log_sum)
        logits[index] = weight
        gradients[index] = (gradients[index] - output_product) * weight


@njit(cache=True, nogil=True, fastmath=True, inline='always')
def _compute_exp2(logit: np.float32) -> np.float32:
    """Return ``2 ** logit`` without the call to the C library, which prevents vectorization."""
    logit = max(logit, _MIN_LOGIT)
    exponent = np.rint(logit)
    mantissa = _EXP2_COEFFICIENTS[5]
    for degree in range(4, -1, -1):
        mantissa = mantissa * (logit - exponent) + _EXP2_COEFFICIENTS[degree]
    bits = np.float32(mantissa).view(np.int32) + (np.int32(exponent) << 23)
    return np.int32(bits).view(np.float32)
