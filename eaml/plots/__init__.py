"""The book's plotting chores: one look, one colour for each method, and figures that move.

Helpers for one part of the book are in this package's modules, such as ``eaml.plots.fields``.
"""

# ruff: noqa: F401 (every name imported here is public)
from eaml.plots.narrow import stack
from eaml.plots.output import claim, show, slider
from eaml.plots.plane import decision_regions, ellipses, scatter_classes
from eaml.plots.style import CLASS_COLORS, COLORS, METHOD_COLORS, METHOD_NAMES, plain, use_style
