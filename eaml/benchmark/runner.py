"""Run every method on every split of every dataset, saving each fold as it finishes."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from threading import RLock
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.utils.parallel import Parallel, delayed

from eaml._support.arrays import Ints
from eaml._support.inputs import check_n_jobs, check_number
from eaml._support.progress import progress_bar
from eaml._support.threads import single_threaded, without_openmp
from eaml.benchmark.cache import Cache, Code, Entry, running_code
from eaml.benchmark.fold import WHERE, Dataset, Measure, Recipe, Row, noisy_column, score_fold, take
from eaml.benchmark.protocol import NOISE, make_dataset, make_method

# The CPU clock, the limit on threads and the warning filters belong to the whole process.
_ONE_FOLD_AT_A_TIME = RLock()


def run(
    datasets: str | Iterable[str] | Mapping[str, Any],
    methods: str | Iterable[str] | Mapping[str, Any],
    *,
    n_repeats: int = 5,
    n_folds: int = 5,
    seed: int = 0,
    noise: Sequence[float] = NOISE,
    measure: Measure | None = None,
    cache: str | Path | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Compare classifiers by repeated stratified cross-validation, on the same splits.

    Parameters
    ----------
    datasets : list of str, or dict
        Names for :func:`eaml.datasets.load`; or a dict from a name of your choice to such a
        name, a pair ``(X, y)`` or a :class:`Dataset`.
    methods : list of str, or dict
        Names for :func:`make_method`; or a dict from a name of your choice to such a name or
        any scikit-learn classifier. A ``random_state`` left as None gets a seed for each fold.
    n_repeats, n_folds : int, default=5
        Fewer repeats give the first splits of a longer run.
    seed : int, default=0
        Fixes the splits, the estimators' seeds and the noise.
    noise : sequence of float, default=(0.25, 0.5, 1.0)
        Standard deviations of the Gaussian noise added to the prepared test rows.
    measure : callable, optional
        ``measure(model, X_train, y_train)`` returns a dict of further numbers or strings.
    cache : str or Path, optional
        A folder in which each fold is saved as it finishes, so that the same call resumes. A
        saved fold is used only for the same data, parameters, code and library versions.
        Code from a notebook or the running script is not saved: import it from a module.
    n_jobs : int or None, default=None
        Worker processes; None means one, unless ``joblib.parallel_config`` says otherwise. Each
        fold is held to one thread, so the scores do not depend on it.
    progress : bool, default=True

    Returns
    -------
    DataFrame
        One row per dataset, method and split. Where a method raised an exception, the scores are
        NaN and ``error`` holds the message; such a fold is tried again by the next call.

    Examples
    --------
    >>> from eaml.benchmark import run
    >>> from sklearn.svm import SVC
    >>> rows = run(["wine"], {"knn": "euclidean", "svm": SVC()}, n_repeats=1, progress=False)
    >>> len(rows), bool(rows["accuracy"].mean() > 0.9)
    (10, True)
    """
    check_number("n_repeats", n_repeats, 1, whole=True)
    check_number("n_folds", n_folds, 2, whole=True)
    check_number("seed", seed, 0, 2**32 - 1, whole=True)
    check_n_jobs(n_jobs)
    noise = tuple(noise) if isinstance(noise, Iterable) else (noise,)
    for sigma in noise:
        check_number("noise", sigma, 0)
    models = {name: _as_method(name, given) for name, given in _named("methods", methods).items()}
    tables = {name: _as_data(name, given) for name, given in _named("datasets", datasets).items()}
    saved = None if cache is None else Cache(cache)

    rows: list[Row] = []
    tasks = []
    for dataset, data in tables.items():
        for repeat, fold, train, test in _splits(dataset, data, n_repeats, n_folds, seed):
            fold_seed = int(np.random.SeedSequence([seed, repeat, fold]).generate_state(1)[0])
            rows_hash = joblib.hash([take(data, train), take(data, test)]) if saved else ""
            for method, model in models.items():
                recipe = Recipe(model, data.prepare, fold_seed, noise, measure)
                entry = saved.entry(method, recipe, rows_hash) if saved else None
                scores = saved.read(entry) if saved and entry else {}
                if not scores:
                    tasks.append(delayed(_work)(len(rows), entry, recipe, data, train, test))
                where = dataset, method, seed, repeat, fold, len(train), len(test)
                rows.append(dict(zip(WHERE, where, strict=True)) | scores)

    # Unlike joblib's, this Parallel takes scikit-learn's settings to the workers. It also sets
    # their warning filters, which workers that are threads would leave behind in this process.
    parallel = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
    bar = progress_bar(len(tasks), "fold", progress and bool(tasks))
    with bar as advance, warnings.catch_warnings():
        for number, entry, scores, code in parallel(tasks):
            rows[number] |= scores
            if saved and entry and "error" not in scores:  # the next run tries a failure again
                saved.write(entry, scores, code)
            advance("{dataset}, {method}".format_map(rows[number]))
    return _as_frame(rows, noise)


def _work(number: int, entry: Entry | None, *fold: Any) -> tuple[int, Entry | None, Row, Code]:
    """Score a fold, and say where the scores belong and which code gave them."""
    with _ONE_FOLD_AT_A_TIME, single_threaded(), without_openmp():
        scores = score_fold(*fold)
        return number, entry, scores, running_code(entry.modules) if entry else {}


def _named(what: str, given: Any) -> Mapping[str, Any]:
    """Accept a dict, a list of names or one name, and return a dict."""
    if not isinstance(given, Mapping):
        is_list = isinstance(given, Iterable) and not isinstance(given, str)
        names = list(given) if is_list else [given]
        if not all(isinstance(name, str) for name in names):
            raise ValueError(
                f"{what} holds something that is not a name. Pass your own in a dict, such as "
                "{'mine': SVC()} for methods or {'mine': (X, y)} for datasets."
            )
        given = {name: name for name in names}
    if not given:
        raise ValueError(f"{what} is empty: give at least one.")
    return given


def _as_method(name: str, given: Any) -> Any:
    if isinstance(given, str):
        return make_method(given)
    if isinstance(given, type) or not (hasattr(given, "get_params") and hasattr(given, "fit")):
        raise ValueError(
            f"Method {name!r} is {given!r}, not a scikit-learn classifier. Give an instance, such "
            "as SVC(); a class of your own should inherit from sklearn.base.BaseEstimator."
        )
    return clone(given)


def _as_data(name: str, given: Any) -> Dataset:
    if isinstance(given, str):
        return make_dataset(given)
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    if not (is_pair or isinstance(given, Dataset)):
        raise ValueError(f"Dataset {name!r} is a {type(given).__name__}: give a pair (X, y).")
    data = Dataset(*given)
    X = data.X if hasattr(data.X, "iloc") else np.asarray(data.X)
    y = np.asarray(data.y)
    if X.ndim != 2 or y.shape != X.shape[:1]:
        raise ValueError(
            f"Dataset {name!r} has X of shape {X.shape} and y of shape {y.shape}: give a dense "
            "table of n rows, and n labels."
        )
    if pd.isna(y).any():
        raise ValueError(f"Dataset {name!r} has no label in row {pd.isna(y).argmax()}: drop it.")
    y = np.asarray(pd.Series(y).infer_objects()) if y.dtype == object else y
    return data._replace(X=X, y=y)


def _splits(
    name: str, data: Dataset, n_repeats: int, n_folds: int, seed: int
) -> Iterator[tuple[int, int, Ints, Ints]]:
    """Yield the repeat, the fold, and the numbers of the training and test rows."""
    if data.splits is None:
        splitter = RepeatedStratifiedKFold(n_splits=n_folds, n_repeats=n_repeats, random_state=seed)
        with warnings.catch_warnings():  # a class with fewer rows than folds, as in Ecoli
            warnings.filterwarnings("ignore", "The least populated class")
            splits = list(splitter.split(data.X, data.y))
    else:
        splits = list(data.splits) if isinstance(data.splits, Iterable) else []
        n_folds = 1  # each of the given splits counts as a repeat
    if not splits:
        raise ValueError(
            f"Dataset {name!r} has splits={data.splits!r}, which holds no pair of training and "
            "test rows. Give list(splitter.split(X, y)); a generator can be used only once."
        )
    rows = np.arange(len(data.y))  # turns a mask into row numbers
    for number, (train, test) in enumerate(splits):
        repeat, fold = divmod(number, n_folds)
        yield repeat, fold, rows[np.asarray(train)], rows[np.asarray(test)]


def _as_frame(rows: list[Row], noise: Sequence[float]) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    first = [*WHERE, "accuracy", "macro_f1", *map(noisy_column, noise), "k", "fit_seconds"]
    order = dict.fromkeys([*first, "warning", "error", *table.columns])
    table = table.reindex(columns=list(order)).astype({"k": float})
    failed = table[table["error"].notna()]
    if len(failed):
        first_failure = "{method} on {dataset}: {error}".format(**failed.iloc[0])
        message = f"{len(failed)} of {len(table)} folds failed; see the column 'error'. "
        warnings.warn(message + first_failure, stacklevel=3)
    return table
