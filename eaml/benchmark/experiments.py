"""The paper's three experiments and one of ours, and what they record besides accuracy."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from eaml._support.arrays import Floats, Ints
from eaml._support.inputs import check_choice, check_number
from eaml.benchmark.fold import Dataset, Row
from eaml.benchmark.protocol import ABLATIONS, DATASETS, METHODS
from eaml.benchmark.runner import run
from eaml.datasets import make_regions
from eaml.estimators.classifier import EAMLClassifier

#: The paper has 0, 4 and 8 nuisance features; the others are ours.
NUISANCE = (0, 1, 2, 4, 8, 32)
CONTROLLED_METHODS = ("euclidean", "nca", "lmnn", "ga_global", "eaml")
ABLATION_DATASETS = DATASETS[2:]
BORDERS = ("upright", "rotated", "offset", "round", "v")
BORDER_METHODS = ("euclidean", "ga_global", "eaml")
N_TRAIN, N_TEST = 800, 3000


def run_folds(datasets: Any = DATASETS, methods: Any = METHODS, **options: Any) -> pd.DataFrame:
    """Compute the rows of ``folds.csv``: :func:`run`, with a record of each genetic search.

    >>> from eaml.benchmark import run_folds
    >>> rows = run_folds(["iris"], ["eaml"], n_repeats=1, progress=False)
    >>> bool((rows["objective_ratio"] < 1).all())
    True
    """
    return run(datasets, methods, measure=_search_record, **options)


def run_ablations(
    datasets: Any = ABLATION_DATASETS,
    methods: Any = tuple(ABLATIONS),
    *,
    n_repeats: int = 1,
    **options: Any,
) -> pd.DataFrame:
    """Compute the rows of ``ablations.csv``: six variants, on the eleven smaller datasets."""
    return run_folds(datasets, methods, n_repeats=n_repeats, **options)


def run_controlled(
    nuisance: Iterable[int] = NUISANCE,
    methods: Any = CONTROLLED_METHODS,
    *,
    n_repeats: int = 10,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Compute the rows of ``controlled.csv``, for each number of ``nuisance`` features.

    Each repeat draws 800 new training rows and 3000 new test rows from
    :func:`eaml.datasets.make_regions`. ``options`` go to :func:`run`.

    >>> from eaml.benchmark import run_controlled
    >>> rows = run_controlled([4], ["euclidean"], n_repeats=2, progress=False)
    >>> rows["nuisance"].tolist(), rows["n_test"].tolist()
    ([4, 4], [3000, 3000])
    """
    counts = {f"regions_{q}": q for q in nuisance}
    datasets = {name: _regions(q, n_repeats, seed) for name, q in counts.items()}
    options.setdefault("noise", ())
    rows = run(datasets, methods, seed=seed, measure=_weights_by_half, **options)
    rows.insert(1, "nuisance", rows["dataset"].map(counts))
    return rows


def run_borders(
    borders: Iterable[str] = BORDERS,
    methods: Any = BORDER_METHODS,
    *,
    n_repeats: int = 10,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Compute the rows of ``borders.csv``: :func:`run_controlled` at 8, with other ``borders``.

    "rotated" is the upright problem, turned by a new rotation in each repeat.

    >>> from eaml.benchmark import run_borders
    >>> run_borders(["round", "v"], ["euclidean"], n_repeats=1, progress=False)["dataset"].tolist()
    ['round', 'v']
    """
    datasets = {name: _regions(8, n_repeats, seed, name) for name in borders}
    options.setdefault("noise", ())
    return run(datasets, methods, seed=seed, **options)


def _regions(nuisance: int, n_repeats: int, seed: int, name: str = "upright") -> Dataset:
    check_number("n_repeats", n_repeats, 1, whole=True)
    check_number("seed", seed, 0, whole=True)
    check_choice("border", name, BORDERS)
    size, rng = N_TRAIN + N_TEST, np.random.default_rng(seed)
    shape: dict[str, Any] = {"rotate": True} if name == "rotated" else {"border": name}
    samples = [make_regions(size, nuisance, rng, **shape) for _ in range(n_repeats)]
    X, y = map(np.concatenate, zip(*samples, strict=True))
    blocks = np.arange(len(y)).reshape(n_repeats, size)
    return Dataset(X, y, splits=[(block[:N_TRAIN], block[N_TRAIN:]) for block in blocks])


def _search_record(model: Any, X: Floats, y: Ints) -> Row:
    if not isinstance(model, EAMLClassifier):
        return {}
    # With no spread and no generations, the same seed gives J(0) on the same queries.
    idle = clone(model).set_params(
        population_size=2, initial_spread=0, max_generations=0, initial_genome=None, n_neighbors=1
    )
    curve = model.history_["objective"] / idle.fit(X, y).history_["objective"][0]
    return {
        "generations": len(curve) - 1,
        "objective_ratio": curve[-1],
        "classification_term": model.history_["classification"][-1],
        "robustness_term": model.history_["robustness"][-1],
        "curve": " ".join(f"{ratio:.4f}" for ratio in curve),
    }


def _weights_by_half(model: Any, X: Floats, y: Ints) -> Row:
    if not hasattr(model, "field_"):
        return {}
    weights = np.exp(model.field_.log_scales_at(model.standardize(X)))
    is_left = np.asarray(X)[:, 0] < 0
    halves = {"left": weights[is_left], "right": weights[~is_left]}
    return {f"{side}_w{j}": half[:, j].mean() for side, half in halves.items() for j in (1, 2)}
