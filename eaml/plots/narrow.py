"""Rearrange a figure for a phone, where shrinking it would make its lettering unreadable."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.transforms import offset_copy

WIDTH = 3.5  # inches; a phone shows them at about 100 pixels each
TALLEST_PICTURE = 2.6  # inches, for a panel whose shape is fixed
STACKED_HEIGHT = 1.9  # inches, for any other, so that two fit on a screen with their slider
TICK_HEIGHT = 0.2  # inches that a panel keeps for each label on its vertical axis
SMALLEST_TYPE = 8  # points, which a phone shows as 11 pixels


def stack(
    figure: Figure,
    columns: int = 1,
    order: Sequence[int] | None = None,
    height: float | None = None,
) -> None:
    """Make a figure as narrow as a phone, with its panels one above another.

    Panels get back the labels that they shared, long labels wrap, and a legend that has lost its
    room goes below its panel.

    Parameters
    ----------
    figure : Figure
        It is changed in place.
    columns : int, default=1
        The number of panels in a row.
    order : list of int, optional
        The panels to keep, in their new order, numbered as they were made.
    height : float, optional
        Of each panel, in inches. By default a panel whose shape is fixed keeps that shape.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from eaml.plots import stack
    >>> figure = Figure()
    >>> left, right = figure.subplots(1, 2)
    >>> stack(figure)
    >>> bool(right.get_position().y1 < left.get_position().y0)
    True
    """
    figure.draw_without_rendering()
    before = {ax: ax.bbox.frozen() for ax in figure.axes}
    room = WIDTH / columns * figure.dpi
    crowded = {ax: key for ax in figure.axes if (key := ax.get_legend()) and _is_crowded(key, room)}
    rows = _regrid(figure, columns, order)
    panels = sum(rows, [])
    crowded = {ax: crowded[ax] for ax in panels if ax in crowded}
    for text in figure.findobj(Text):
        text.set_fontsize(max(float(text.get_fontsize()), SMALLEST_TYPE))
    for text in figure.texts:
        _wrap(text, 0.95 * WIDTH * figure.dpi)
    for legend in list(figure.legends):
        _move_legend(legend, figure, loc="outside lower center")
    for legend in crowded.values():
        legend.set_in_layout(False)

    def wanted(ax: Axes) -> float:
        if height is not None:
            return height
        if ax.get_aspect() == "auto" or ax.get_adjustable() == "datalim":
            enough = max(STACKED_HEIGHT, TICK_HEIGHT * len(ax.get_yticks()))
            return min(before[ax].height / figure.dpi, enough if len(rows) > 1 else np.inf)
        width = ax.get_position(original=True).width * WIDTH
        return min(width * before[ax].height / before[ax].width, TALLEST_PICTURE)

    def fit_height() -> None:
        """Lay the figure out, to learn what room its labels take, and give the panels the rest."""
        panels[0].get_gridspec().set_height_ratios([max(map(wanted, row)) for row in rows])
        layout.execute(figure)
        used = sum(row[0].get_position(original=True).height for row in rows)
        labels = (1 - used) * figure.get_figheight()
        figure.set_figheight(labels + sum(max(map(wanted, row)) for row in rows))

    layout = ConstrainedLayoutEngine(hspace=0, h_pad=0.06)
    figure.set_layout_engine(layout)
    figure.set_size_inches(WIDTH, 4 * len(rows) + 1)
    fit_height()
    for ax in panels:
        middle = ax.bbox.intervalx.mean() % room
        for text in (ax.title, ax.xaxis.label):
            _wrap(text, 1.95 * min(middle, room - middle))
    for ax, legend in crowded.items():
        lowest = (ax.xaxis.get_tightbbox() or ax.bbox).y0
        below = offset_copy(ax.transAxes, figure, y=min(lowest - ax.bbox.y0, 0) / figure.dpi)
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
        _move_legend(legend, ax, **place)
    fit_height()
    fit_height()


def _regrid(figure: Figure, columns: int, order: Sequence[int] | None) -> list[list[Any]]:
    """Put the panels in a new grid, each with its twin if it has one, and return its rows."""
    places: dict[Any, list[Axes]] = {}
    for ax in figure.axes:
        if ax.get_subplotspec() and ax.get_label() != "<colorbar>":
            places.setdefault(ax.get_subplotspec(), []).append(ax)
    panels = list(places.values())
    kept = panels if order is None else [panels[i] for i in order]
    grid = figure.add_gridspec(int(np.ceil(len(kept) / columns)), columns)
    for number, twins in enumerate(kept):
        ax = twins[0]
        _label_shared(ax.xaxis, [other.xaxis for other in ax.get_shared_x_axes().get_siblings(ax)])
        if number % columns == 0:
            siblings = ax.get_shared_y_axes().get_siblings(ax)
            _label_shared(ax.yaxis, [other.yaxis for other in siblings])
        for ax in twins:
            ax.set_subplotspec(grid[number])
    for ax in sum((twins for twins in panels if twins not in kept), []):
        ax.remove()
    return [[twins[0] for twins in kept[i : i + columns]] for i in range(0, len(kept), columns)]


def _label_shared(axis: Any, siblings: list[Any]) -> None:
    if len(siblings) > 1:
        axis.set_tick_params(label1On=True)
        names = (other.get_label_text() for other in [axis, *siblings])
        axis.set_label_text(next(filter(None, names), ""), visible=True)


def _is_crowded(legend: Any, room: float) -> bool:
    """Whether a panel's legend is outside it, or will cover more of it than before."""
    ax, box = legend.axes, legend.get_window_extent()
    inside = ax.bbox.contains(*box.get_points().mean(axis=0))
    return not inside or max(ax.bbox.width, box.width) > 1.1 * room


def _move_legend(legend: Legend, owner: Any, **place: Any) -> None:
    """Draw a legend again, in as many columns as fit."""
    labels, title = [text.get_text() for text in legend.texts], legend.get_title().get_text()
    for columns in (3, 2, 1):
        legend.remove()
        legend = owner.legend(
            legend.legend_handles, labels, title=title, ncols=columns, columnspacing=1, **place
        )
        if legend.get_window_extent().width < 0.8 * WIDTH * legend.figure.dpi:
            break


def _wrap(text: Text, pixels: float) -> None:
    """Break a label that is too wide at its spaces, but not inside a formula."""
    if text.get_window_extent().width <= pixels:
        return
    lines, *words = re.findall(r"(?:\\.|\$.*?\$|\S)+", text.get_text())
    for word in words:
        text.set_text(f"{lines} {word}")
        lines += ("\n" if text.get_window_extent().width > pixels else " ") + word
    text.set_text(lines)
