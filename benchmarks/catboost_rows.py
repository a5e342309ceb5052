"""Score CatBoost, with its defaults, under the book's protocol, and store its rows with the rest.

eaml does not depend on CatBoost, so let uv lay a temporary environment over the project's:

    uv run --with catboost==1.2.10 python -m benchmarks.catboost_rows

CatBoost is slow, so on the thirteen datasets it meets only the first repeat of five folds. The same
command resumes a run.
"""

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path

from eaml.benchmark import save_results
from eaml.benchmark.__main__ import PLANS

REPEATS = {"folds": 1, "borders": 10, "controlled": 10}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--experiments", nargs="+", choices=REPEATS, default=list(REPEATS))
    add("--jobs", type=int, default=-1, help="worker processes (default: one per core)")
    add("--output", type=Path, default="results", help="folder of CSV files (default: results)")
    add("--cache", type=Path, default=".benchmark_cache", help="folder of finished folds")
    options = parser.parse_args()
    if find_spec("catboost") is None:
        parser.error("CatBoost is not installed here. --help shows how to run this with uv.")
    from catboost import CatBoostClassifier

    # One thread, like every other method. None of these settings changes what is learned.
    model = CatBoostClassifier(thread_count=1, verbose=False, allow_writing_files=False)
    failures = 0
    for name in options.experiments:
        compute, datasets, _ = PLANS[name]
        for dataset in reversed(datasets):  # the slowest last
            rows = compute(
                [dataset],
                {"catboost": model},
                n_repeats=REPEATS[name],
                cache=options.cache,
                n_jobs=options.jobs,
            )
            save_results(rows, name, options.output)
            failures += rows["error"].notna().sum()
            print(f"{name}, {dataset}: {rows['accuracy'].mean():.1%}", flush=True)
    if failures:
        sys.exit(f"{failures} folds failed: see the column 'error'.")


if __name__ == "__main__":
    main()
