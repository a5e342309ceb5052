"""Pictures of a gate, of a field of metrics, and of the regions problem that calls for one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from numpy.typing import ArrayLike

from eaml._support.arrays import Floats
from eaml.field import MetricField
from eaml.gate import AnchorGate, LinearGate
from eaml.plots.plane import Limits, ellipses, scatter_classes
from eaml.plots.style import COLORS

#: The colour of anchor 0, anchor 1, and so on. The first two class colours come last.
ANCHOR_COLORS = [
    COLORS[name] for name in ("green", "pink", "olive", "indigo", "sky", "wine", "blue", "orange")
]


def gate_map(ax: Axes, gate: LinearGate, xlim: Limits, ylim: Limits, resolution: int = 120) -> None:
    """Tint the plane by a gate on two features, and mark its anchors if it has any.

    Each region has a colour, and a point mixes them in proportion to its shares g(x).
    """
    _check_plane(gate)
    colors = np.resize(to_rgba_array(ANCHOR_COLORS)[:, :3], (len(gate.weights), 3))
    mixed = gate(_cell_centers(xlim, ylim, resolution, resolution)) @ colors
    image = (0.65 + 0.35 * mixed).reshape(resolution, resolution, 3)
    ax.imshow(image, extent=(*xlim, *ylim), origin="lower", interpolation="bilinear", zorder=0)
    if isinstance(gate, AnchorGate):
        x, y = gate.anchors.T
        ax.scatter(x, y, s=150, c=colors, marker="*", edgecolors="black", zorder=4)
    ax.set(xlim=xlim, ylim=ylim, xlabel="$x_0$", ylabel="$x_1$")


def field_ellipses(
    ax: Axes,
    field: MetricField,
    xlim: Limits,
    ylim: Limits,
    shape: tuple[int, int] = (9, 7),
    radius: float | None = None,
    **style: Any,
) -> None:
    """Draw a ball of a field on two features round each point of a grid.

    ``shape`` is the number of balls across and up. They all have the same ``radius``, each in its
    own metric; by default, the largest at which none can leave its cell. Fix the radius to compare
    sizes between pictures. ``style`` goes to each ``Ellipse``.

    >>> from matplotlib.figure import Figure
    >>> from eaml import AnchorGate, MetricField
    >>> from eaml.plots.fields import field_ellipses
    >>> field = MetricField(AnchorGate([[-1, 0], [1, 0]], 1.0), [[1, -1], [-1, 1]])
    >>> ax = Figure().subplots()
    >>> field_ellipses(ax, field, (-2, 2), (-1, 1), shape=(6, 3))
    >>> len(ax.patches)
    18
    """
    _check_plane(field.gate)
    centers = _cell_centers(xlim, ylim, *shape)
    M = field.metric_at(centers)
    if radius is None:
        cell = min(np.ptp(xlim) / shape[0], np.ptp(ylim) / shape[1])
        radius = 0.48 * cell * np.linalg.eigvalsh(M).min() ** 0.5
    ellipses(ax, centers, M, radius, **style)
    ax.set(xlim=xlim, ylim=ylim, xlabel="$x_0$", ylabel="$x_1$", aspect="equal")


def regions_halves(axes: Sequence[Axes], X: ArrayLike, y: ArrayLike, **style: Any) -> None:
    """Draw the halves x₀ < 0 and x₀ ≥ 0 of the regions problem on two axes, x₂ against x₁.

    ``X`` holds raw rows from :func:`eaml.datasets.make_regions`. ``style`` goes to ``scatter``.
    """
    points, labels = np.asarray(X), np.asarray(y)
    left = points[:, 0] < 0
    titles = ("Left half, $x_0 < 0$", r"Right half, $x_0 \geq 0$")
    for ax, half, title in zip(axes, (left, ~left), titles, strict=True):
        scatter_classes(ax, points[half, 1:3], labels[half], classes=np.unique(labels), **style)
        ax.set(xlim=(-1, 1), ylim=(-1, 1), xticks=[-1, 0, 1], yticks=[-1, 0, 1], aspect="equal")
        ax.set(xlabel="$x_1$", ylabel="$x_2$", title=title)


def _cell_centers(xlim: Limits, ylim: Limits, across: int, up: int) -> Floats:
    x = np.linspace(*xlim, 2 * across + 1)[1::2]
    y = np.linspace(*ylim, 2 * up + 1)[1::2]
    return np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)


def _check_plane(gate: LinearGate) -> None:
    if (d := gate.weights.shape[1]) != 2:
        raise ValueError(
            f"This gate has {d} features, but a picture has room for 2. Fit on two columns, or "
            "pass a 2×2 block of metric_at to eaml.plots.ellipses."
        )
