"""Check what a user passes in, and say what to change when it cannot be used."""

from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from eaml._support.arrays import Bools, Floats, Ints, Seed

#: Beyond this size, a sum of squares can overflow float64.
LARGEST_VALUE = 1e100
#: The most cells of a sparse table that are written out in full: 2 GB.
MOST_SPARSE_CELLS = 2.5e8

ClassWeight = str | Mapping[Any, float] | None

_AS_ROWS = {"dtype": np.float64, "accept_sparse": "csr", "ensure_all_finite": False}


def check_number(
    name: str,
    value: Any,
    low: float,
    high: float = np.inf,
    *,
    whole: bool = False,
    above: bool = False,
    also: Collection[str | None] = (),
) -> None:
    """Require a finite number from ``low`` to ``high``, or one of ``also``, such as "auto".

    ``above`` rules out ``low`` itself.
    """
    if isinstance(value, str | None) and value in also:
        return
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if is_number and low <= value <= high and value != np.inf and not (above and value == low):
        return
    wanted = f"{'a whole number' if whole else 'a number'} {'>' if above else '>='} {low:g}"
    if np.isfinite(high):
        wanted += f" and <= {high:g}"
    wanted += "".join(f", or to {other!r}" for other in also)
    raise ValueError(f"{name}={value!r} is not allowed: set {name} to {wanted}.")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Require one of a few named options."""
    if not (isinstance(value, str) and value in choices):
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name}={value!r} is not known: choose one of {listed}.")


def check_n_jobs(n_jobs: Any) -> None:
    """Require a number of threads in scikit-learn's convention."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(
            f"n_jobs={n_jobs!r} is not allowed: give a number of threads, -1 for all cores, "
            "or None."
        )


def check_size(what: str, size: float, limit: float, advice: str) -> None:
    """Refuse work that is too large before it starts."""
    if size > limit:
        raise ValueError(f"{what} is {size:,.6g}, and the limit is {limit:,.6g}. {advice}")


def make_rng(random_state: Seed) -> np.random.Generator:
    """Turn ``random_state`` into a generator, leaving NumPy's global state alone."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4, dtype=np.int64))
    if not (random_state is None or isinstance(random_state, np.random.Generator)):
        check_number("random_state", random_state, 0, whole=True)
    return np.random.default_rng(random_state)


def _check_values(X: Any, name: str, columns: Any = None) -> Floats:
    if issparse(X):
        what = f"{name} is sparse, and must be made dense. Its number of cells"
        advice = "Give fewer rows, or fewer columns by sklearn.decomposition.TruncatedSVD(100)."
        check_size(what, X.shape[0] * X.shape[1], MOST_SPARSE_CELLS, advice)
        X = X.toarray()
    if X.min() >= -LARGEST_VALUE and X.max() <= LARGEST_VALUE:  # False for NaN too
        return X
    row, column = np.argwhere(~(np.abs(X) <= LARGEST_VALUE))[0]
    value = X[row, column]
    where = f"in row {row}, column {column if columns is None else repr(columns[column])}"
    if np.isnan(value):
        raise ValueError(
            f"{name} contains NaN {where}. Drop such rows, or fill them in with "
            "sklearn.impute.SimpleImputer in a pipeline."
        )
    raise ValueError(
        f"{name} contains {value} {where}, which is infinite or too large to square. "
        "Drop such rows, or clip or rescale the column."
    )


def as_points(X: ArrayLike, n_features: int | None = None, name: str = "X") -> Floats:
    """Return ``X`` as finite float64 rows, for the functions and classes other than estimators."""
    points = check_array(X, input_name=name, **_AS_ROWS)
    if n_features is not None and points.shape[1] != n_features:
        raise ValueError(f"{name} has {points.shape[1]} columns, but {n_features} are needed.")
    return _check_values(points, name, getattr(X, "columns", None))


def check_rows(estimator: BaseEstimator, X: ArrayLike, *, reset: bool = False) -> Floats:
    """Return finite float64 rows with the columns seen in ``fit``, or record them if ``reset``."""
    if not reset:
        check_is_fitted(estimator)
    X = validate_data(estimator, X, reset=reset, order="C", **_AS_ROWS)
    return _check_values(X, "X", getattr(estimator, "feature_names_in_", None))


def check_training_set(
    estimator: BaseEstimator, X: ArrayLike, y: ArrayLike
) -> tuple[Floats, Ints, NDArray[Any]]:
    """Return the rows, their class numbers and the classes, as :func:`number_classes` does."""
    if y is not None:
        check_labels_present(y)  # first, as NumPy would turn a NaN among words into "nan"
    rows, y = validate_data(estimator, X, y, order="C", **_AS_ROWS)
    rows = _check_values(rows, "X", getattr(estimator, "feature_names_in_", None))
    return rows, *number_classes(y)


def check_tables(estimator: BaseEstimator | None, **tables: Any) -> list[Floats]:
    """Return finite tables of one shape, such as the ends of pairs.

    If they are to train an ``estimator``, their column names must agree too, and it records them.
    """
    arrays = {name: as_points(table, name=name) for name, table in tables.items()}
    shapes = {name: array.shape for name, array in arrays.items()}
    if len(set(shapes.values())) > 1:
        raise ValueError(f"The shapes are {shapes}. Give every table the same shape.")
    if estimator is not None:
        given = list(tables.values())
        if len({tuple(table.columns) for table in given if hasattr(table, "columns")}) > 1:
            raise ValueError("The column names differ. Give every table the same, in order.")
        check_rows(estimator, given[0], reset=True)
    return list(arrays.values())


def check_matches(same: ArrayLike, n: int) -> Bools:
    """Tell which of n pairs match."""
    given = np.asarray(same)
    if given.shape != (n,):
        raise ValueError(f"same has shape {given.shape}: give one value for each of {n} pairs.")
    values = set(given.tolist())
    if not (values <= {0, 1} or values <= {-1, 1}):
        found = ", ".join(sorted(map(repr, values))[:5])
        raise ValueError(f"same holds {found}. Use True and False, 1 and 0, or 1 and -1.")
    return given == 1


def check_groups(groups: Any, n: int) -> Ints | None:
    """Number the groups by first appearance. A row whose group is missing has no relatives."""
    if groups is None:
        return None
    given = np.asarray(groups, dtype=object)
    if given.shape not in [(n,), (n, 1)]:
        raise ValueError(f"groups has shape {given.shape}: give one value for each of {n} rows.")
    numbers, names = pd.factorize(given.ravel())
    numbers[numbers < 0] = len(names) + np.arange(np.count_nonzero(numbers < 0))
    if not numbers.any():
        raise ValueError("groups holds only one group. Give at least two, or leave it out.")
    return numbers


def weigh_classes(class_weight: ClassWeight, labels: Ints, classes: NDArray[Any]) -> Floats | None:
    """Return a weight for each class number, with a mean of 1 over the rows; None if all equal."""
    if class_weight is None:
        return None
    if isinstance(class_weight, Mapping):
        names = classes.tolist()
        # A fold may lack a class, so a stray key is a mistake only if some class has none.
        if class_weight.keys() - names and names - class_weight.keys():
            raise ValueError(f"class_weight names {list(class_weight)}, but y holds {names}.")
        for name, weight in class_weight.items():
            check_number(f"class_weight[{name!r}]", weight, 1e-9, 1e9)
        weights = np.array([class_weight.get(name, 1) for name in names], dtype=np.float64)
    elif isinstance(class_weight, str) and class_weight == "balanced":
        weights = 1 / np.bincount(labels)
    else:
        raise ValueError(
            f"class_weight={class_weight!r} is not allowed: give None, 'balanced', or a dict from "
            "class to weight."
        )
    return weights / weights[labels].mean() if np.ptp(weights) else None


def check_labels_present(y: Any) -> None:
    """Refuse missing labels. Call it before anything has converted them."""
    given = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    missing = np.argwhere(np.atleast_1d(pd.isna(given)))
    if len(missing):
        raise ValueError(f"Input y contains NaN or None in row {missing[0, 0]}. Drop such rows.")


def number_classes(y: ArrayLike) -> tuple[Ints, NDArray[Any]]:
    """Number the classes by first appearance, so that their names can never affect a result.

    Returns ``labels`` and ``classes``, with ``classes[labels]`` equal to ``y``.
    """
    given = column_or_1d(y)
    if given.dtype == object:  # as in a column cut from a table of mixed types
        if pd.api.types.infer_dtype(given) in ("mixed", "mixed-integer"):
            raise ValueError("y mixes labels of several types. Convert them with y.astype(str).")
        given = pd.Series(given).infer_objects().to_numpy()
    check_classification_targets(given)
    classes, first, inverse = np.unique(given, return_index=True, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(
            f"y holds only one class, {classes.tolist()[0]!r}. Give rows of at least two classes."
        )
    order = np.argsort(first)
    return np.argsort(order)[inverse], classes[order]
