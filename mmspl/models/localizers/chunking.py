"""Running a network with a finite receptive field over long videos, in bounded memory."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from torch import Tensor

from mmspl.structures.array_types import Float32Array

SnippetOutputs = dict[str, Float32Array]
_Chunk = tuple[int, int, int]  # video index, start, end


def run_in_chunks(
    network: Callable[[Sequence[Tensor]], list[SnippetOutputs]],
    videos: Sequence[Tensor],
    max_rows: int,
    reach: int,
) -> list[SnippetOutputs]:
    """Return ``network(videos)``, computed by calls on about ``max_rows`` rows each.

    Args:
        network: Maps (T_i, D) tensors to named (T_i, ...) arrays for each.
        videos: (T_i, D) tensors.
        max_rows: Rows per call, without the context that is added to a chunk.
        reach: How many rows to either side can affect an output.
    """
    results: list[SnippetOutputs] = [{} for _ in videos]
    for chunks in _iter_chunk_batches([len(video) for video in videos], max_rows):
        inputs = [
            videos[index][max(0, start - reach) : end + reach] for index, start, end in chunks
        ]
        for (index, start, end), outputs in zip(chunks, network(inputs), strict=True):
            context_length = min(start, reach)
            for name, rows in outputs.items():
                if start == 0:
                    shape = (len(videos[index]), *rows.shape[1:])
                    results[index][name] = np.empty(shape, rows.dtype)
                results[index][name][start:end] = rows[context_length:][: end - start]
    return results


def _iter_chunk_batches(lengths: Sequence[int], max_rows: int) -> Iterator[list[_Chunk]]:
    """Yield lists of chunks with up to ``max_rows`` rows, which cover every video once."""
    chunks: list[_Chunk] = []
    row_count = 0
    for index, length in enumerate(lengths):
        for start in range(0, length, max_rows):
            end = min(length, start + max_rows)
            if row_count + end - start > max_rows:
                yield chunks
                chunks, row_count = [], 0
            chunks.append((index, start, end))
            row_count += end - start
    if chunks:
        yield chunks
