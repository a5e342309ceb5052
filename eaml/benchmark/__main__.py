"""Recompute the book's stored results, or any part of them. The same command resumes a run."""

import argparse
from collections.abc import Sequence
from inspect import signature
from pathlib import Path

from eaml._support.inputs import check_choice
from eaml.benchmark.experiments import EXPERIMENTS
from eaml.benchmark.protocol import EXTRA_METHODS
from eaml.benchmark.stored import save_results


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
    compute = EXPERIMENTS[name]
    datasets, paper, *_ = signature(compute).parameters.values()  # its defaults are the book's
    chosen = getattr(options, datasets.name)  # from --datasets, --nuisance or --borders
    extra = () if name == "ablations" else EXTRA_METHODS
    methods: list[str] = []
    for word in options.methods or ["paper", *extra]:
        methods += paper.default if word == "paper" else [word]
    settings = {"seed": options.seed, "cache": options.cache, "n_jobs": options.jobs}
    if options.repeats is not None:
        settings["n_repeats"] = options.repeats
    rows = compute(chosen or datasets.default, methods, **settings)
    save_results(rows, name, options.output)
    seconds = rows["fit_seconds"].sum()
    print(f"{options.output / name}.csv: {len(rows)} rows, fitted in {seconds:.0f} CPU seconds")
    return int(rows["error"].notna().sum())


if __name__ == "__main__":
    main()
