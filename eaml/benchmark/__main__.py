"""Recompute the book's stored results, or any part of them. The same command resumes a run."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eaml._support.inputs import check_choice
from eaml.benchmark import experiments
from eaml.benchmark.protocol import ABLATIONS, DATASETS, EXTRA_METHODS, METHODS
from eaml.benchmark.stored import EXPERIMENTS, save_results

#: For each experiment: its function, its datasets or nuisance counts, and the paper's methods.
PLANS: dict[str, tuple[Any, Sequence[Any], Sequence[str]]] = {
    "controlled": (
        experiments.run_controlled,
        experiments.NUISANCE,
        experiments.CONTROLLED_METHODS,
    ),
    "borders": (experiments.run_borders, experiments.BORDERS, experiments.BORDER_METHODS),
    "ablations": (experiments.run_ablations, experiments.ABLATION_DATASETS, tuple(ABLATIONS)),
    "folds": (experiments.run_folds, DATASETS, METHODS),
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m eaml.benchmark", description=__doc__)
    add = parser.add_argument
    add("experiments", nargs="*", help="controlled, borders, ablations or folds (default: all)")
    add("--datasets", nargs="+", metavar="NAME", help="for folds and ablations")
    add("--nuisance", nargs="+", metavar="Q", type=int, help="for the controlled study")
    add("--borders", nargs="+", metavar="NAME", help="upright, rotated, offset, round or v")
    add("--methods", nargs="+", metavar="NAME", help="names, or 'paper' (default: all)")
    add("--repeats", type=int, help="default: 5 for folds, 1 for ablations, otherwise 10")
    add("--seed", type=int, default=0)
    add("--jobs", type=int, default=-1, help="worker processes (default: one per core)")
    add("--output", type=Path, default="results", help="folder of CSV files (default: results)")
    add("--cache", type=Path, default=".benchmark_cache", help="folder of finished folds")
    options = parser.parse_args(arguments)
    try:
        for name in options.experiments:
            check_choice("experiment", name, EXPERIMENTS)
        failures = sum(_regenerate(name, options) for name in options.experiments or EXPERIMENTS)
    except (ValueError, OSError) as error:
        parser.exit(2, f"error: {error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "Stopped. Run the same command to resume.\n")
    if failures:
        parser.exit(1, f"{failures} folds failed: see the column 'error'.\n")


def _regenerate(name: str, options: argparse.Namespace) -> int:
    """Run one experiment, save its rows, and return how many of them failed."""
    compute, datasets, paper = PLANS[name]
    asked = options.methods or ["paper", *(() if name == "ablations" else EXTRA_METHODS)]
    chosen = {"controlled": options.nuisance, "borders": options.borders}
    rows = compute(
        chosen.get(name, options.datasets) or datasets,
        [method for word in asked for method in (paper if word == "paper" else [word])],
        seed=options.seed,
        cache=options.cache,
        n_jobs=options.jobs,
        **({} if options.repeats is None else {"n_repeats": options.repeats}),
    )
    save_results(rows, name, options.output)
    seconds = rows["fit_seconds"].sum()
    print(f"{options.output / name}.csv: {len(rows)} rows, fitted in {seconds:.0f} CPU seconds")
    return int(rows["error"].notna().sum())


if __name__ == "__main__":
    main()
