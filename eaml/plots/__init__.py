"""The book's plotting chores: one look, one colour for each method, and figures that move.

Helpers for one part of the book are in this package's modules, such as ``eaml.plots.fields``.
"""

from eaml.plots.narrow import stack
from eaml.plots.output import claim, show, slider
from eaml.plots.plane import decision_regions, ellipses, scatter_classes
from eaml.plots.style import CLASS_COLORS, COLORS, METHOD_COLORS, METHOD_NAMES, plain, use_style

__all__ = [
    "CLASS_COLORS",
    "COLORS",
    "METHOD_COLORS",
    "METHOD_NAMES",
    "claim",
    "decision_regions",
    "ellipses",
    "plain",
    "scatter_classes",
    "show",
    "slider",
    "stack",
    "use_style",
]
