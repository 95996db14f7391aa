"""Encoding of event tables as the base64 typed arrays that ``page/report/data.js`` decodes."""

import base64

import numpy as np
from numpy.typing import NDArray

from mmspl.structures import Points, Segments

# By column name: the name of the dtype, and the little-endian bytes in base64.
EncodedTable = dict[str, tuple[str, str]]


def encode_events(
    events: Points | Segments,
    extra_columns: dict[str, NDArray],
    order: NDArray | slice = slice(None),
) -> EncodedTable:
    """Return the columns ``start``, ``end`` and ``label`` of N events, encoded.

    Args:
        events: The events. The start and end of a point are equal.
        extra_columns: Further (N,) columns by name.
        order: The order of the rows within each video.
    """
    starts, ends = (events.times, events.times) if isinstance(events, Points) else events.spans.T
    columns = extra_columns | {'start': starts, 'end': ends, 'label': events.label_ids}
    ordered_columns = {name: column[order] for name, column in columns.items()}
    return encode_table(events.video_ids[order], len(events.videos), ordered_columns)


def encode_table(video_ids: NDArray, video_count: int, columns: dict[str, NDArray]) -> EncodedTable:
    """Return columns sorted stably by video and encoded, with the additional column ``offsets``.

    Video ``v`` has the rows ``offsets[v]:offsets[v + 1]``.

    Args:
        video_ids: (N,) the video of each row.
        video_count: The number of videos.
        columns: (N,) floats or non-negative integers by name.
    """
    order = np.argsort(video_ids, kind='stable')
    table = {name: _encode_column(column[order]) for name, column in columns.items()}
    table['offsets'] = _encode_column(np.searchsorted(video_ids[order], np.arange(video_count + 1)))
    return table


def _encode_column(column: NDArray) -> tuple[str, str]:
    """Encode floats as float32, and integers as the smallest type that fits them."""
    is_float = column.dtype.kind == 'f'
    dtype = np.dtype(np.float32) if is_float else np.min_scalar_type(column.max(initial=0))
    content = column.astype(dtype.newbyteorder('<')).tobytes()
    return dtype.name, base64.b64encode(content).decode()
