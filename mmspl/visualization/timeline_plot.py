"""A plot of one video's snippet scores and events over time, with one row per class.

Row ``r`` spans the y coordinates ``r`` to ``r + 1``, from top to bottom. It has the score curve
and, below it, one lane for each kind of segment.
"""

from dataclasses import dataclass, field

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike, NDArray

from mmspl.visualization.figure_files import truncate_text, use_figure_style

MIN_CLASS_ROWS = 3
MAX_CLASS_ROWS = 14

DPI = 100
WIDTH_INCHES = 14
ROW_INCHES = 0.62
MARGIN_INCHES = 0.55  # Above and below the axes.
# The position of the axes, as fractions of the image width.
PLOT_LEFT = 0.135
PLOT_WIDTH = 0.85
_PLOT_WIDTH_PIXELS = PLOT_WIDTH * WIDTH_INCHES * DPI
# As fractions of the row height.
_ROW_BOTTOM = 0.94
_LANE_HEIGHT = 0.17

TEXT_COLOR = '#1f2933'
SCORE_COLOR = '#a9cbee'
BACKGROUND_SCORE_COLOR = '#c9ced6'
UNSCORED_COLOR = '#00000018'
LANE_COLORS = {'detection': '#1f6fc5', 'pseudo label': '#e8890c', 'ground truth': '#1a9068'}
SUB_ACTION_COLORS = ['#7b4fc9', '#c99700', '#12a5b8', '#e0528d', '#7cae2b', '#9c6644', '#3d4fb5']


@dataclass(kw_only=True)
class Timeline:
    """The content of one video's plot. Times are in seconds.

    Attributes:
        title: The plot title.
        class_names: The names of the C classes.
        edges: (T + 1,) snippet boundaries.
        scores: (T, C + 1) snippet scores in [0, 1], with background last.
        points: (N,) times and (N,) class indices.
        lanes: (M, 2) spans and (M,) class indices, by key of ``LANE_COLORS``.
        sub_actions: (T,) the prototype of its class that each snippet is aligned to, or -1.
        unscored_spans: (R, 2) intervals to shade.
    """

    title: str
    class_names: list[str]
    edges: NDArray
    scores: NDArray
    points: tuple[NDArray, NDArray] | None = None
    lanes: dict[str, tuple[NDArray, NDArray]] = field(default_factory=dict)
    sub_actions: NDArray | None = None
    unscored_spans: NDArray | None = None


def draw_timeline(timeline: Timeline) -> NDArray[np.uint8]:
    """Return the plot as an (H, W, 3) RGB image."""
    with use_figure_style():
        canvas = FigureCanvasAgg(_build_figure(timeline))
        canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3].copy()


def _build_figure(timeline: Timeline) -> Figure:
    class_indices, omitted_count = _select_classes(timeline)
    row_names = [truncate_text(timeline.class_names[index], 22) for index in class_indices]
    row_names.append('background')
    if timeline.sub_actions is not None:
        row_names.append('sub-action')
    row_count = len(row_names)

    height = ROW_INCHES * row_count + 2 * MARGIN_INCHES
    figure = Figure(figsize=(WIDTH_INCHES, height), dpi=DPI, facecolor='white')
    margin = MARGIN_INCHES / height
    axes = figure.add_axes((PLOT_LEFT, margin, PLOT_WIDTH, 1 - 2 * margin))
    start, end = timeline.edges[0], timeline.edges[-1]
    axes.set(xlim=(start, end), ylim=(row_count, 0), xlabel='seconds')

    legend = _draw_class_rows(axes, timeline, class_indices)
    if timeline.points is not None:
        _draw_points(axes, *timeline.points, class_indices)
        legend.append(Line2D([], [], color=TEXT_COLOR, marker='v', linestyle='', label='point'))
    if timeline.sub_actions is not None:
        _draw_sub_actions(axes, timeline.edges, timeline.sub_actions, row_count - 1)
    if timeline.unscored_spans is not None and len(timeline.unscored_spans):
        _draw_bars(axes, timeline.unscored_spans, 0, row_count, UNSCORED_COLOR)
        legend.append(Patch(color=UNSCORED_COLOR, label='not scored'))

    axes.set_yticks(np.arange(row_count) + 0.5, row_names)
    axes.hlines(range(row_count), start, end, color='#e4e7eb', linewidth=0.8)
    axes.tick_params(axis='y', length=0)
    axes.spines[['top', 'right', 'left']].set_visible(False)
    title = truncate_text(timeline.title, 48)
    if omitted_count:
        title += f'  ({omitted_count} more classes not drawn)'
    _draw_header(figure, title, legend)
    return figure


def _select_classes(timeline: Timeline) -> tuple[list[int], int]:
    """Return the ascending indices of the classes to draw, and how many with events are omitted.

    Classes with events come first, then those with the highest peak score.
    """
    event_tables = list(timeline.lanes.values())
    if timeline.points is not None:
        event_tables.append(timeline.points)
    priorities = timeline.scores[:, :-1].max(axis=0).astype(float)
    has_events = np.zeros(len(priorities), bool)
    for _, class_indices in event_tables:
        has_events[class_indices] = True
        priorities[class_indices] += 1
    active_count = int(has_events.sum())
    row_count = min(max(active_count, MIN_CLASS_ROWS), MAX_CLASS_ROWS)
    selected = sorted(np.argsort(-priorities)[:row_count].tolist())
    return selected, max(active_count - MAX_CLASS_ROWS, 0)


def _draw_header(figure: Figure, title: str, legend: list[Artist]) -> None:
    y = 1 - 0.3 / figure.get_figheight()
    figure.text(0.01, y, title, weight='bold', color=TEXT_COLOR, va='center')
    figure.legend(
        handles=legend,
        loc='right',
        bbox_to_anchor=(0.99, y),
        ncols=len(legend),
        handlelength=1.1,
        handletextpad=0.4,
        columnspacing=1.1,
        frameon=False,
    )


def _draw_class_rows(axes: Axes, timeline: Timeline, class_indices: list[int]) -> list[Artist]:
    """Draw the score curves and lanes of the classes and of background; return legend handles."""
    edges, scores = _pool_scores(timeline.edges, timeline.scores[:, [*class_indices, -1]])
    baseline = _ROW_BOTTOM - _LANE_HEIGHT * len(timeline.lanes)
    for row, class_index in enumerate(class_indices):
        _draw_curve(axes, edges, scores[:, row], row, baseline, SCORE_COLOR)
        for lane, (name, (spans, span_classes)) in enumerate(timeline.lanes.items()):
            top = row + baseline + 0.03 + _LANE_HEIGHT * lane
            _draw_bars(axes, spans[span_classes == class_index], top, 0.14, LANE_COLORS[name])
    _draw_curve(axes, edges, scores[:, -1], len(class_indices), _ROW_BOTTOM, BACKGROUND_SCORE_COLOR)
    lane_handles = [Patch(color=LANE_COLORS[name], label=name) for name in timeline.lanes]
    return [Patch(color=SCORE_COLOR, label='score, 0 to 1'), *lane_handles]


def _pool_scores(edges: NDArray, scores: NDArray) -> tuple[NDArray, NDArray]:
    """Max-pool the scores to columns of about two pixels, so that short actions stay visible."""
    stride = max(2 * len(scores) // int(_PLOT_WIDTH_PIXELS), 1)
    starts = np.arange(0, len(scores), stride)
    return np.append(edges[starts], edges[-1]), np.maximum.reduceat(scores, starts)


def _draw_curve(
    axes: Axes, edges: NDArray, scores: NDArray, row: int, baseline: float, color: str
) -> None:
    tops = row + baseline - (baseline - 0.1) * np.append(scores, scores[-1]).astype(float)
    axes.fill_between(edges, row + baseline, tops, step='post', color=color, linewidth=0)


def _draw_points(
    axes: Axes, times: NDArray, point_classes: NDArray, class_indices: list[int]
) -> None:
    is_drawn = np.isin(point_classes, class_indices)
    times, rows = times[is_drawn], np.searchsorted(class_indices, point_classes[is_drawn])
    axes.vlines(times, rows + 0.12, rows + _ROW_BOTTOM, color=TEXT_COLOR, linewidth=0.7)
    axes.plot(times, rows + 0.12, 'v', color=TEXT_COLOR, markersize=4)


def _draw_bars(axes: Axes, spans: NDArray, top: float, height: float, colors: ArrayLike) -> None:
    # A white outline separates adjacent wide bars; a colored one keeps a narrow bar visible.
    lengths = spans[:, 1] - spans[:, 0]
    outline_colors = np.where(lengths > _get_seconds_per_pixel(axes) * 6, 'white', colors).tolist()
    x_ranges = np.column_stack([spans[:, 0], lengths]).tolist()
    axes.broken_barh(x_ranges, (top, height), fc=colors, ec=outline_colors, linewidth=1)


def _draw_sub_actions(axes: Axes, edges: NDArray, sub_actions: NDArray, row: int) -> None:
    """Draw a bar for each run of snippets with one prototype, and its index if that fits."""
    run_starts = np.flatnonzero(np.diff(sub_actions, prepend=-2))
    run_ends = np.append(run_starts[1:], len(sub_actions))
    is_aligned = sub_actions[run_starts] >= 0
    spans = np.column_stack([edges[run_starts], edges[run_ends]])[is_aligned]
    prototypes = sub_actions[run_starts][is_aligned]
    colors = np.take(SUB_ACTION_COLORS, prototypes, mode='wrap').tolist()
    _draw_bars(axes, spans, row + 0.25, 0.5, colors)
    is_wide = spans[:, 1] - spans[:, 0] > _get_seconds_per_pixel(axes) * 16
    for center, index in zip(spans[is_wide].mean(axis=1), prototypes[is_wide], strict=True):
        axes.text(center, row + 0.52, str(index), color='white', size=7, ha='center', va='center')


def _get_seconds_per_pixel(axes: Axes) -> float:
    start, end = axes.get_xlim()
    return (end - start) / _PLOT_WIDTH_PIXELS
