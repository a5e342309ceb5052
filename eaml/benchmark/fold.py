"""One method on one split: prepare the features, fit, and score with and without noise."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.feature_selection import VarianceThreshold
from sklearn.metrics import accuracy_score, f1_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from eaml._support.arrays import Floats, Ints

Row = dict[str, Any]
Measure = Callable[[Any, Floats, Any], Mapping[str, Any]]

#: The columns that say which fold a row is for.
WHERE = ("dataset", "method", "seed", "repeat", "fold", "n_train", "n_test")


class Dataset(NamedTuple):
    """Rows and classes for :func:`run`. A plain pair ``(X, y)`` serves as well."""

    #: The rows, as an array or a DataFrame of shape (n, d).
    X: Any
    #: Their classes.
    y: Any
    #: A transformer that is fitted to each training fold, and gives every method its input.
    #: By default it drops constant features and standardises the rest.
    prepare: Any = None
    #: Pairs of training and test row numbers, one per repeat, in place of cross-validation.
    splits: Sequence[tuple[Ints, Ints]] | None = None


def noisy_column(sigma: float) -> str:
    return f"accuracy_sigma_{sigma:g}"


def take(data: Dataset, rows: Ints) -> tuple[Any, Any]:
    return data.X.take(rows, axis=0), data.y[rows]


class Recipe(NamedTuple):
    """All that decides a fold's scores, apart from its rows."""

    method: Any
    prepare: Any
    seed: int
    noise: Sequence[float]
    measure: Measure | None


def score_fold(recipe: Recipe, data: Dataset, train: Ints, test: Ints) -> Row:
    """Return the measurements of one fold, or the error that prevented them."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            row = _score(recipe, data, train, test)
        except Exception as error:
            row = {"error": f"{type(error).__name__}: {error}"}
    kinds = sorted({warning.category.__name__ for warning in caught})
    return row | {"warning": " ".join(kinds) or None}


def _score(recipe: Recipe, data: Dataset, train: Ints, test: Ints) -> Row:
    method, prepare, seed, noise, measure = recipe
    steps = [VarianceThreshold(), StandardScaler()] if prepare is None else [prepare]
    prepare = seeded(make_pipeline(*steps), seed)  # it has fit_transform, even if a step lacks one
    X_train, y_train = take(data, train)
    X_test, y_test = take(data, test)
    X_train = _dense(prepare.fit_transform(X_train, y_train))
    X_test = _dense(prepare.transform(X_test))

    model = seeded(method, seed)
    row: Row = {"fit_seconds": _cpu_seconds(lambda: model.fit(X_train, y_train))}
    predicted = model.predict(X_test)
    row["accuracy"] = accuracy_score(y_test, predicted)
    row["macro_f1"] = f1_score(y_test, predicted, average="macro", zero_division=0)
    # Every method meets the same noise, from a stream that no estimator's seed shares.
    direction = np.random.default_rng([seed, 1]).standard_normal(X_test.shape)
    for sigma in noise:
        noisy = model.predict(X_test + sigma * direction)
        row[noisy_column(sigma)] = accuracy_score(y_test, noisy)
    row["k"] = getattr(model[-1] if isinstance(model, Pipeline) else model, "n_neighbors_", None)
    if measure is not None:
        further = dict(measure(model, X_train, y_train))
        reserved = {*WHERE, *row, "warning", "error"} - {"k"}
        taken = sorted(reserved.intersection(further))
        if taken:
            raise ValueError(f"measure returned {taken}, which are taken: use other names.")
        row |= further
    return {name: np.asarray(value).tolist() for name, value in row.items()}  # plain Python


def _cpu_seconds(work: Callable[[], Any]) -> float:
    """Time some work by the CPU clock, and within one tick of that by the wall clock.

    On Windows a tick is 15.6 ms, longer than many fits. Python reports a finer one, so measure it.
    """
    cpu_start, wall_start = time.process_time(), time.perf_counter()
    work()
    cpu_end, wall_end = time.process_time(), time.perf_counter()
    tick = 0.0
    while tick == 0:
        tick = time.process_time() - cpu_end
    cpu = cpu_end - cpu_start
    return float(np.clip(wall_end - wall_start, cpu - tick, cpu + tick))


def _dense(X: Any) -> Any:
    return X.toarray() if issparse(X) else X


def seeded(estimator: Any, seed: int) -> Any:
    """Clone an estimator, and seed every ``random_state`` in it that was left as None.

    That includes those of its steps, of its splitter, and of the estimators in its grid.
    """
    copy = deepcopy(clone(estimator))  # a frozen estimator is its own clone
    parts = [copy]
    for part in parts:  # grows
        if isinstance(part, dict | list | tuple):
            parts += part.values() if isinstance(part, dict) else part
        elif not isinstance(part, type):
            if getattr(part, "random_state", seed) is None:
                part.random_state = seed
            if hasattr(part, "get_params"):
                parts += part.get_params(deep=False).values()
    return copy
