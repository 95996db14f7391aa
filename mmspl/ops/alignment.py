"""Ordered prototype alignment (OPA): dynamic time warping of snippets to prototypes."""

import numpy as np
from numba import njit

from mmspl.structures.array_types import Float32Array, IntArray

# The values that stand for the two background prototypes in an alignment path.
LEFT_BACKGROUND = -1
RIGHT_BACKGROUND = -2


@njit(cache=True)
def align_sequence(
    similarities: Float32Array,
    background_similarities: Float32Array,
    sequence: IntArray,
    point_row: int,
    path: IntArray,
    require_background: bool = False,
) -> None:
    """Find the most similar monotonic path through [left background, sequence, right background].

    Each snippet aligns with one prototype, and each prototype of the sequence with at least one
    snippet. A background may align with none, and never aligns with the point's snippet.

    Args:
        similarities: (L, M) cosine similarities of a region's snippets with all prototypes.
        background_similarities: (L, 2) their similarities with the left and right background.
        sequence: (K,) columns of ``similarities``, with 1 <= K <= L.
        point_row: The point's snippet.
        path: (L,) receives each snippet's column, ``LEFT_BACKGROUND`` or ``RIGHT_BACKGROUND``.
        require_background: End on the right background and start on the left one, wherever the
            point and the sequence leave a snippet for it.
    """
    length, count = len(similarities), len(sequence)
    must_end_right = require_background and point_row < length - 1 and count < length
    must_start_left = require_background and point_row > 0 and count + must_end_right < length

    # State 0 is the left background, states 1 to K are the sequence, and K + 1 is the right one.
    right_state = count + 1
    totals = np.full(right_state + 1, -np.inf)
    totals[0] = 0
    has_advanced = np.empty((length, right_state + 1), dtype=np.bool_)
    for row in range(length):
        has_advanced[row, right_state] = totals[count] > totals[right_state]
        if row > point_row:
            previous_total = max(totals[count], totals[right_state])
            totals[right_state] = previous_total + background_similarities[row, 1]
        # Only the states that are reachable by now, and from which the last one is reachable.
        min_state, max_state = max(1, count - (length - 1 - row)), min(count, row + 1)
        for state in range(max_state, min_state - 1, -1):
            has_advanced[row, state] = totals[state - 1] > totals[state]
            previous_total = max(totals[state - 1], totals[state])
            totals[state] = previous_total + similarities[row, sequence[state - 1]]
        totals[0] = totals[0] + background_similarities[row, 0] if row < point_row else -np.inf
        if row == 0 and must_start_left:
            totals[1] = -np.inf

    state = right_state if must_end_right or totals[right_state] > totals[count] else count
    for row in range(length - 1, -1, -1):
        if state == 0:
            path[row] = LEFT_BACKGROUND
            continue
        path[row] = RIGHT_BACKGROUND if state == right_state else sequence[state - 1]
        if has_advanced[row, state]:
            state -= 1


@njit(cache=True)
def build_prototype_sequence(
    similarities: Float32Array, first_column: int, stop_column: int
) -> IntArray:
    """Return each snippet's most similar prototype of one class, without consecutive repeats.

    Args:
        similarities: (L, M) cosine similarities of a proposal's snippets with all prototypes.
        first_column: The class's first column.
        stop_column: The column after its last.
    """
    sequence = np.empty(len(similarities), dtype=np.int64)
    count = 0
    for row in range(len(similarities)):
        best_column, max_similarity = first_column, similarities[row, first_column]
        for column in range(first_column + 1, stop_column):
            if similarities[row, column] > max_similarity:
                best_column, max_similarity = column, similarities[row, column]
        if count == 0 or sequence[count - 1] != best_column:
            sequence[count] = best_column
            count += 1
    return sequence[:count]


@njit(cache=True)
def align_regions(
    similarities: Float32Array,
    background_similarities: Float32Array,
    class_offsets: IntArray,
    region_spans: IntArray,
    proposal_spans: IntArray,
    point_rows: IntArray,
    require_background: bool = False,
) -> tuple[IntArray, Float32Array]:
    """Align every region with the sequence that each class builds from the region's proposal.

    Args:
        similarities: (S, M) cosine similarities of all regions' snippets with all prototypes.
        background_similarities: (S, 2) their similarities with the left and right background.
        class_offsets: (C + 1,) class ``c`` has the columns from entry ``c`` to entry ``c + 1``.
        region_spans: (N, 2) the half-open rows of each point's region.
        proposal_spans: (N, 2) the half-open rows of its proposal.
        point_rows: (N,) the row of each point.
        require_background: See :func:`align_sequence`.

    Returns:
        (S, C) paths as in :func:`align_sequence`, and the (S, C) similarities along them. A class
        without prototypes has ``LEFT_BACKGROUND`` and similarity 0 throughout.
    """
    num_classes = len(class_offsets) - 1
    paths = np.full((len(similarities), num_classes), LEFT_BACKGROUND, dtype=np.int64)
    path_similarities = np.zeros(paths.shape, dtype=np.float32)
    for i in range(len(region_spans)):
        start, end = region_spans[i, 0], region_spans[i, 1]
        proposal_similarities = similarities[proposal_spans[i, 0] : proposal_spans[i, 1]]
        path = np.empty(end - start, dtype=np.int64)
        for class_index in range(num_classes):
            first_column, stop_column = class_offsets[class_index], class_offsets[class_index + 1]
            if first_column == stop_column:
                continue
            align_sequence(
                similarities[start:end],
                background_similarities[start:end],
                build_prototype_sequence(proposal_similarities, first_column, stop_column),
                point_rows[i] - start,
                path,
                require_background,
            )
            for row in range(start, end):
                column = path[row - start]
                paths[row, class_index] = column
                if column >= 0:
                    path_similarities[row, class_index] = similarities[row, column]
                else:
                    side = 0 if column == LEFT_BACKGROUND else 1
                    path_similarities[row, class_index] = background_similarities[row, side]
    return paths, path_similarities
