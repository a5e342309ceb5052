"""Compare classifiers under the paper's protocol, and read or regenerate the book's results."""

# ruff: noqa: F401 (every name imported here is public)
from eaml.benchmark.experiments import run_ablations, run_borders, run_controlled, run_folds
from eaml.benchmark.fold import Dataset
from eaml.benchmark.protocol import (
    ABLATIONS,
    DATASETS,
    EXTRA_METHODS,
    METHODS,
    make_dataset,
    make_method,
)
from eaml.benchmark.runner import run
from eaml.benchmark.statistics import (
    Comparison,
    corrected_ttest,
    critical_difference,
    friedman,
    holm,
    mean_ranks,
    wilcoxon_holm,
)
from eaml.benchmark.stored import load_published, load_results, save_results
from eaml.benchmark.tables import compare, make_table, mean_scores, search_curves
