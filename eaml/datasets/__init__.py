"""Data to learn from: the benchmark sets, a synthetic problem with two regions, and your own."""

from eaml.datasets.bundled import NAMES, load
from eaml.datasets.synthetic import make_regions
from eaml.datasets.table import EXAMPLE_TABLE, read_table

__all__ = ["EXAMPLE_TABLE", "NAMES", "load", "make_regions", "read_table"]
