"""Compare classifiers under the paper's protocol, and read or regenerate the book's results."""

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

__all__ = [
    "ABLATIONS",
    "DATASETS",
    "EXTRA_METHODS",
    "METHODS",
    "Comparison",
    "Dataset",
    "compare",
    "corrected_ttest",
    "critical_difference",
    "friedman",
    "holm",
    "load_published",
    "load_results",
    "make_dataset",
    "make_method",
    "make_table",
    "mean_ranks",
    "mean_scores",
    "run",
    "run_ablations",
    "run_borders",
    "run_controlled",
    "run_folds",
    "save_results",
    "search_curves",
    "wilcoxon_holm",
]
