"""The validation figure: a scatter plot for each class and measure."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mmspl.errors import InputError
from mmspl.fileio.results.agreement import MEASURES, Agreement, MeasureAgreement
from mmspl.visualization.figure_files import truncate_text, use_figure_style

MAX_CLASS_COUNT = 50
_PANEL_INCHES = 3.0
_NO_SEGMENTS_TEXT = 'Only full segments\ncan check durations.'
_VERDICT_COLORS = {'reliable': '#1a7f5a', 'unreliable': '#c4262e', 'unchecked': '#5c6876'}


def plot_agreement(agreement: Agreement) -> Figure:
    """Return a figure with one row per class, and raise ``InputError`` for too many classes."""
    row_count = len(agreement.classes)
    if not 0 < row_count <= MAX_CLASS_COUNT:
        raise InputError(
            f'A figure shows 1 to {MAX_CLASS_COUNT} classes, not {row_count}. Select `labels`.',
            code='limit_exceeded',
            option='labels',
        )
    with use_figure_style():
        size = _PANEL_INCHES * len(MEASURES), (_PANEL_INCHES + 0.5) * row_count
        figure = Figure(figsize=size, layout='constrained', facecolor='white')
        grid = figure.subplots(row_count, len(MEASURES), squeeze=False)
        for entry, row in zip(agreement.classes, grid, strict=True):
            for measure, axes in zip(MEASURES, row, strict=True):
                pairs = getattr(entry, measure)
                name = 'segment length' if pairs.unit == 'segment' else measure
                axes.set_title(f'{truncate_text(entry.name, 18)}: {name}', fontsize=10, pad=28)
                unit = '' if measure == 'count' else ' (s)'
                axes.set_xlabel(f'annotations{unit}', fontsize=9)
                axes.set_ylabel(f'{agreement.description}{unit}', fontsize=9)
                if measure == 'duration' and not pairs.values:
                    axes.set_axis_off()
                    axes.text(0.5, 0.5, _NO_SEGMENTS_TEXT, ha='center', fontsize=9)
                else:
                    axes.locator_params(integer=measure == 'count', nbins=6)
                    _draw_pairs(axes, pairs)
    return figure


def _draw_pairs(axes: Axes, pairs: MeasureAgreement) -> None:
    """Draw the pairs, the line of identity, and the band between the limits of agreement."""
    color = _VERDICT_COLORS[pairs.verdict]
    limit = 1.05 * max([*pairs.reference, *pairs.values], default=0) or 1
    axes.plot([0, limit], [0, limit], color='#5c6876', linewidth=0.8)
    axes.scatter(pairs.reference, pairs.values, s=16, color=color, clip_on=False, zorder=3)
    lines = [f'{pairs.verdict}, n = {len(pairs.values)}', '']
    if pairs.r is not None:
        lines[0] += f', r = {pairs.r:.2f}'
    if pairs.limits:
        low, high = pairs.limits
        band = [low, limit + low], [high, limit + high]
        axes.fill_between([0, limit], *band, color=color, alpha=0.12, linewidth=0)
        lines[1] = f'bias {pairs.bias:+.2f}, limits {low:+.2f} to {high:+.2f}'
    axes.text(
        0.5,
        1.02,
        '\n'.join(lines),
        transform=axes.transAxes,
        ha='center',
        va='bottom',
        fontsize=8,
        color=color,
    )
    axes.set(xlim=(0, limit), ylim=(0, limit))
    axes.tick_params(labelsize=8)
    axes.spines[['top', 'right']].set_visible(False)
