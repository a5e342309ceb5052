"""Pictures in the plane: labelled points, decision regions and the unit balls of metrics."""

from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse
from numpy.typing import ArrayLike

from eaml._support.arrays import Floats
from eaml.plots.style import CLASS_COLORS, CLASS_MARKERS, COLORS, plain

Limits = tuple[float, float]


def _classes(y: Any, classes: ArrayLike | None) -> Any:
    """Class numbers keep their colour even if some are absent; other labels go in sorted order."""
    if classes is not None:
        return np.asarray(classes)
    numbered = y.dtype.kind in "iub" and y.min() >= 0 and y.max() < len(CLASS_COLORS)
    return np.arange(int(y.max()) + 1) if numbered else np.unique(y)


def scatter_classes(
    ax: Axes,
    X: ArrayLike,
    y: ArrayLike,
    names: Sequence[str] | None = None,
    classes: ArrayLike | None = None,
    **style: Any,
) -> None:
    """Draw the two columns of ``X``, with a colour and a marker for each class.

    ``classes`` fixes the order of the colours, and ``names`` gives the legend's entries in that
    order: one for each class that occurs, or one for each class number from 0. ``style`` goes to
    ``ax.scatter``.
    """
    points, labels = np.asarray(X), np.asarray(y)
    if points.shape != (len(labels), 2):
        raise ValueError(f"X has shape {points.shape}: give two columns, and a row for each label.")
    order = _classes(labels, classes)
    if names is None:
        names = [f"class {label}" for label in order]
    named = order if len(names) >= len(order) else order[np.isin(order, labels)]
    legend = dict(zip(named, names, strict=False))
    for label, color, marker in zip(order, cycle(CLASS_COLORS), cycle(CLASS_MARKERS)):
        if label in labels:
            look: dict[str, Any] = {"color": color, "marker": marker, "s": 16, "linewidths": 0}
            look["label"] = plain(legend[label])
            ax.scatter(*points[labels == label].T, **(look | style))


def decision_regions(
    ax: Axes,
    predict: Callable[[Floats], ArrayLike],
    xlim: Limits,
    ylim: Limits,
    classes: ArrayLike | None = None,
    resolution: int = 200,
) -> None:
    """Tint a rectangle by the class that ``predict`` gives to each of its points, rows of two.

    For labels that are not class numbers, give ``classes`` as in :func:`scatter_classes`: a class
    may be predicted nowhere in the rectangle, and the others would then take its colour.
    """
    x, y = np.meshgrid(np.linspace(*xlim, resolution), np.linspace(*ylim, resolution))
    labels = np.asarray(predict(np.column_stack([x.ravel(), y.ravel()]))).reshape(x.shape)
    for label, color in zip(_classes(labels, classes), cycle(CLASS_COLORS)):
        ax.contourf(x, y, labels == label, [0.5, 1.5], colors=[color], alpha=0.22, zorder=0)
    ax.set(xlim=xlim, ylim=ylim)


def ellipses(
    ax: Axes, centers: ArrayLike, matrices: ArrayLike, radius: float = 1.0, **style: Any
) -> None:
    """Outline the ball (z − x)ᵀ M (z − x) = radius² round each centre x.

    ``matrices`` is one 2×2 matrix M, or one for each centre. ``style`` goes to each ``Ellipse``.
    """
    points = np.atleast_2d(centers)
    values, vectors = np.linalg.eigh(np.broadcast_to(matrices, (len(points), 2, 2)))
    look = {"facecolor": "none", "edgecolor": COLORS["black"], "linewidth": 1.1} | style
    diameters = 2 * radius / values**0.5
    for (x, y), (width, height), axes in zip(points, diameters, vectors, strict=True):
        angle = np.degrees(np.arctan2(axes[1, 0], axes[0, 0]))
        ax.add_patch(Ellipse((x, y), width, height, angle=angle, **look))
