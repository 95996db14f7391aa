"""The ethogram: the actions of all recordings over time, with one row per recording."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from mmspl.errors import InputError
from mmspl.fileio.results import Results
from mmspl.ops.intervals import merge_intervals
from mmspl.structures import Points, Segments
from mmspl.visualization.figure_files import truncate_text, use_figure_style

MAX_RECORDING_COUNT = 500
MAX_CLASS_COUNT = 20
# The colors of Okabe and Ito, which remain distinct under color vision deficiency.
_COLORS = ['#0072b2', '#e69f00', '#009e73', '#d55e00', '#56b4e9', '#cc79a7', '#000000']
_WIDTH_INCHES = 10
_ROW_FILL = 0.8  # The fraction of a row's height that its lanes take.
_RECORDING_COLOR = '#f1f3f5'
_UNOBSERVED_STYLE: dict[str, Any] = {
    'facecolor': 'white',
    'edgecolor': '#8a94a0',
    'hatch': '////',
    'linewidth': 0,
}
_MINUTE_AXIS_SECONDS = 600  # Longer recordings have an axis in minutes.


def plot_ethogram(
    events: Points | Segments, row_names: Sequence[str], groups: Sequence[str]
) -> Figure:
    """Return the figure. Classes have separate lanes if any of them overlap.

    Args:
        events: The actions of V videos. Points are drawn as ticks.
        row_names: The V names to display.
        groups: The V groups, which are drawn as blocks in order of first appearance. May be empty
            strings.

    Raises:
        InputError: If there are too many recordings or classes to tell apart.
    """
    if len(events.videos) > MAX_RECORDING_COUNT or len(events.labels) > MAX_CLASS_COUNT:
        raise InputError(
            f'An ethogram shows at most {MAX_RECORDING_COUNT} recordings and {MAX_CLASS_COUNT} '
            f'classes, not {len(events.videos):,} and {len(events.labels):,}. Pass fewer files, '
            'or select `labels`.',
            code='limit_exceeded',
            option='labels',
        )
    spans = events.extents if isinstance(events, Points) else events.spans
    end = max([spans.max(initial=0), *(events.durations.get(name, 0) for name in events.videos)])
    unit, unit_seconds = ('min', 60) if end > _MINUTE_AXIS_SECONDS else ('s', 1)
    bout_count = len(merge_intervals(events.video_ids, spans, merge_touching=False)[0])
    lane_count = len(events.labels) if bout_count < len(events) else 1
    lane_height = _ROW_FILL / lane_count
    positions, headings = _compute_row_positions(groups)
    row_count = positions.max() + 1
    names = sorted(events.labels)
    colors = _COLORS if len(names) <= len(_COLORS) else colormaps['tab20'](range(MAX_CLASS_COUNT))

    def draw_spans(seconds: np.ndarray, top: float, height: float, **style: Any) -> None:
        if len(seconds):
            x_ranges = [(start, stop - start) for start, stop in seconds / unit_seconds]
            axes.broken_barh(x_ranges, (top, height), **style)

    with use_figure_style():
        height = 1.2 + row_count * max(0.24, 0.07 * lane_count)
        figure = Figure(figsize=(_WIDTH_INCHES, height), layout='constrained', facecolor='white')
        axes = figure.subplots()
        legend = {name: Patch(color=colors[index]) for index, name in enumerate(names)}
        for (video, rows), position in zip(events.iter_video_rows(), positions, strict=True):
            top = position - _ROW_FILL / 2
            duration = events.durations.get(video) or spans[rows].max(initial=0)
            draw_spans(np.array([[0, duration]]), top, _ROW_FILL, color=_RECORDING_COLOR)
            if len(unobserved := _find_unobserved_spans(events, video, duration or end)):
                draw_spans(unobserved, top, _ROW_FILL, **_UNOBSERVED_STYLE)
                legend.setdefault('not observed', Patch(**_UNOBSERVED_STYLE))
            for label_id in np.unique(events.label_ids[rows]):
                rank = names.index(events.labels[label_id])
                class_spans = spans[rows[events.label_ids[rows] == label_id]]
                lane_top = top + rank % lane_count * lane_height
                draw_spans(class_spans, lane_top, lane_height, facecolor=colors[rank])
                times = class_spans[class_spans[:, 0] == class_spans[:, 1], 0] / unit_seconds
                if len(times):
                    axes.vlines(times, lane_top, lane_top + lane_height, colors=[colors[rank]])

        axes.set_xlabel(f'time ({unit})')
        axes.set(xlim=(0, end / unit_seconds or 1), ylim=(row_count - 0.5, -0.5))
        axes.set_yticks(positions, [truncate_text(name, 32) for name in row_names], fontsize=8)
        for group, position in headings.items():
            axes.text(0, position, truncate_text(group, 60), va='center', fontsize=9, weight='bold')
        axes.tick_params(axis='y', length=0)
        axes.spines[['top', 'right', 'left']].set_visible(False)
        if legend:
            entries = list(legend.values()), [truncate_text(name, 24) for name in legend]
            figure.legend(*entries, loc='outside upper center', ncols=5, frameon=False, fontsize=9)
    return figure


def _find_unobserved_spans(events: Points | Segments, video: str, duration: float) -> np.ndarray:
    if not isinstance(events, Results):
        return np.empty((0, 2))
    spans = events.get_recording(video).find_unobserved_intervals().clip(0, duration)
    return spans[spans[:, 0] < spans[:, 1]]


def _compute_row_positions(groups: Sequence[str]) -> tuple[np.ndarray, dict[str, int]]:
    """Return the (V,) row of each recording, and the row of each group's heading."""
    positions, headings = np.zeros(len(groups), int), {}
    next_position = 0
    for group in dict.fromkeys(groups):
        if any(groups):
            headings[group or 'no group'] = next_position
            next_position += 1
        members = [index for index, other in enumerate(groups) if other == group]
        positions[members] = next_position + np.arange(len(members))
        next_position += len(members)
    return positions, headings
