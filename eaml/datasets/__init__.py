"""Data to learn from: the benchmark sets, a synthetic problem with two regions, and your own."""

# ruff: noqa: F401 (every name imported here is public)
from eaml.datasets.bundled import NAMES, load
from eaml.datasets.synthetic import make_regions
from eaml.datasets.table import EXAMPLE_TABLE, read_table
