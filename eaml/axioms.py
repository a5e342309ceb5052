"""Test a distance against the metric axioms, and name the points that break each one."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import combinations
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from eaml._support.arrays import Bools, Floats
from eaml._support.inputs import check_number

#: Below this share of the median, a distance is a rounded zero, unless the points are close too.
ROUNDED_ZERO = 1e-13

#: What each failure shows, given its distances.
_EVIDENCE = {
    "finiteness": "dist(x, z) = {}",
    "non-negativity": "dist(x, z) = {} < 0",
    "identity": "dist(x, z) = {}, though x equals z",
    "separation": "dist(x, z) = {}, though x differs from z",
    "symmetry": "dist(x, z) = {}, but dist(z, x) = {}",
    "triangle": "dist(x, z) = {} > {} + {} = dist(x, y) + dist(y, z)",
}


class Violation(NamedTuple):
    """The worst case against one axiom.

    Attributes
    ----------
    points : tuple
        (x, z); for the triangle inequality (x, y, z), where going by way of y is shorter.
    indices : tuple of int
        Their positions in the sample.
    distances : tuple of float
        dist(x, z); then dist(z, x) for symmetry, or dist(x, y) and dist(y, z) for the triangle.
    """

    points: tuple[Any, ...]
    indices: tuple[int, ...]
    distances: tuple[float, ...]


class AxiomReport(dict[str, Violation]):
    """A dictionary from each broken axiom to its :class:`Violation`, which prints as a verdict.

    The possible keys are "finiteness", "non-negativity", "identity", "separation", "symmetry" and
    "triangle". It is empty, and so false, if nothing was found.
    """

    def __init__(self, violations: dict[str, Violation], n_points: int) -> None:
        super().__init__(violations)
        self.n_points = n_points

    def __repr__(self) -> str:
        if not self:
            return f"No axiom is broken on these {self.n_points} points."
        lines = ["At best a pseudometric." if list(self) == ["separation"] else "Not a metric."]
        for axiom, (points, indices, distances) in self.items():
            lines.append(f"{axiom}: {_EVIDENCE[axiom].format(*_numbers(distances))}")
            names = "xyz" if axiom == "triangle" else "xz"
            for name, point, i in zip(names, points, indices, strict=True):
                lines.append(f"    {name} = {_describe(point, i)}")
        return "\n".join(lines)


def check_axioms(
    distance: Callable[[Any, Any], float] | ArrayLike,
    points: Iterable[Any] | None = None,
    *,
    rtol: float | None = None,
    atol: float = 0.0,
    equal: Callable[[Any, Any], bool] | None = None,
) -> AxiomReport:
    """Look for points that break the metric axioms.

    One violation proves that a distance is no metric; finding none proves nothing about other
    points. All n² distances are stored and all n³ triangles tried, so keep to a sample of a few
    hundred. A distance below 1e-13 of the median counts as a rounded zero, and so breaks
    separation, if its points are numbers or arrays that ``numpy.allclose`` tells apart.

    Parameters
    ----------
    distance : callable or array-like of shape (n, n)
        ``distance(x, z)``, or a table with the distance from point i to point j at ``[i, j]``.
        NaN and infinity are reported under "finiteness". For the other axioms NaN is no
        evidence, and infinity is longer than any number.
    points : iterable, optional
        Any objects: words, sets, pictures, the rows of an array or a DataFrame. Equal objects
        count as one point. For a table they default to its index, or to 0, 1, 2, ...
    rtol : float, optional
        Discrepancies below this fraction of the distances compared are put down to rounding; a
        distance that should be zero is compared with the median distance. So the units do not
        matter. By default 1e-6, or 1e-3 if the points or distances are in single precision.
    atol : float, default=0.0
        A further error to allow in each distance, as for a table rounded to whole kilometres.
    equal : callable, optional
        ``equal(x, z)`` tells whether two objects are one point. By default ``x == z``, or
        ``numpy.array_equal`` for arrays. Tuples and dictionaries that hold arrays need it.

    Returns
    -------
    AxiomReport
        The worst :class:`Violation` of each broken axiom, by the axiom's name.

    Examples
    --------
    >>> from eaml import check_axioms
    >>> report = check_axioms(lambda x, z: (x - z) ** 2, [0, 1, 2])
    >>> report
    Not a metric.
    triangle: dist(x, z) = 4 > 1 + 1 = dist(x, y) + dist(y, z)
        x = 0
        y = 1
        z = 2
    >>> report["triangle"].points
    (0, 1, 2)
    >>> check_axioms([[0, 3], [3, 0]], ["here", "there"])
    No axiom is broken on these 2 points.
    """
    table, sample = _tabulate(distance, points)
    if rtol is None:
        single = any(getattr(a, "dtype", None) == np.dtype("float32") for a in (table, *sample))
        rtol = 1e-3 if single else 1e-6
    check_number("rtol", rtol, 0, 1)
    check_number("atol", atol, 0)
    D, same = table.astype(np.float64), np.eye(len(sample), dtype=bool)
    for i, j in combinations(range(len(sample)), 2):
        same[i, j] = same[j, i] = (equal or _equal)(sample[i], sample[j])
    with np.errstate(invalid="ignore", over="ignore"):
        cases = _worst_cases(D, sample, same, rtol, atol)
    found = {}
    for axiom, case in cases.items():
        legs = {"symmetry": [case[::-1]], "triangle": [case[:2], case[1:]]}.get(axiom, [])
        distances = tuple(float(D[leg]) for leg in [(case[0], case[-1]), *legs])
        found[axiom] = Violation(tuple(sample[i] for i in case), case, distances)
    return AxiomReport(found, len(sample))


def _tabulate(distance: Any, points: Any) -> tuple[NDArray[Any], list[Any]]:
    """Return the table of distances, and the points as a list."""
    if hasattr(points, "columns"):
        points = points.to_numpy()
    elif issparse(points):
        points = points.toarray()
    if callable(distance):
        if points is None:
            raise ValueError("points is missing: give the sample to try the function on.")
        sample = list(points)
        table = np.array([[_one_number(distance(x, z)) for z in sample] for x in sample])
    else:
        table = np.asarray(distance)
        if table.ndim != 2 or len(table) != table.shape[1] or table.dtype.kind not in "biuf":
            raise ValueError(
                f"distance has shape {table.shape} and type {table.dtype}. Give a function of two "
                "points, or a square table of numbers (scipy's squareform makes one from pdist)."
            )
        names: Any = distance.index if hasattr(distance, "columns") else range(len(table))
        if hasattr(distance, "columns") and set(distance.columns) == set(names) and names.is_unique:
            table = np.asarray(distance.loc[:, names])
        sample = list(names if points is None else points)
    if len(sample) != len(table) or len(sample) < 2:
        raise ValueError(
            f"There are {len(sample)} points and {len(table)} rows of distances. Give at least "
            "two points, and one row for each."
        )
    return table, sample


def _one_number(value: Any) -> Any:
    array = np.asarray(value)
    if array.size == 1 and array.dtype.kind in "biuf":
        return array.ravel()[0]
    if array.dtype == object and hasattr(value, "__float__"):  # a Fraction, say
        return float(value)
    raise ValueError(f"distance returned {value!r}. Make it return one real number.")


def _equal(x: Any, z: Any) -> bool:
    try:
        return np.array_equal(x, z) if hasattr(x, "shape") or hasattr(z, "shape") else x == z
    except ValueError as error:
        raise ValueError("== cannot compare these points. Give a function as equal=.") from error


def _worst_cases(
    D: Floats, sample: list[Any], same: Bools, rtol: float, atol: float
) -> dict[str, tuple[int, ...]]:
    """Return, for each broken axiom, the indices at which it is broken by the most."""
    size = np.abs(D)
    lengths = size[~same & (size > 0) & np.isfinite(size)]
    median = np.quantile(lengths, 0.5, method="lower") if len(lengths) else 0.0
    zero = rtol * median + atol
    vanishes = size == 0
    for i, j in np.argwhere(~vanishes & (size <= ROUNDED_ZERO * median)):
        with suppress(TypeError, ValueError):  # only numbers can be close
            vanishes[i, j] = not np.allclose(sample[i], sample[j])
    # What should be zero, and is up to rounding, is no evidence against the other axioms.
    D = np.where((same | vanishes | (D < 0)) & (size <= zero), 0, D)
    excesses = {
        "finiteness": ~np.isfinite(D),
        "non-negativity": -D,
        "identity": np.where(same, np.abs(D), 0),
        "separation": ~same & vanishes,
        "symmetry": np.abs(D - D.T) - rtol * np.minimum(size, size.T) - 2 * atol,
    }
    worst = {axiom: _largest(excess) for axiom, excess in excesses.items()}
    cases = {axiom: case for axiom, (excess, case) in worst.items() if excess > 0}
    most, padded = 0.0, np.where(np.isfinite(D), D + rtol * size, D) + 1.5 * atol
    for y in range(len(D)):
        # dist(x, z) − dist(x, y) − dist(y, z), for all x and z
        excess, (x, z) = _largest(D - padded[:, y, None] - padded[y])
        if excess > most:
            most, cases["triangle"] = excess, (x, y, z)
    return cases


def _largest(table: NDArray[Any]) -> tuple[float, tuple[int, ...]]:
    """Return the largest positive entry, or zero, and its place. NaN is passed over."""
    positive = np.fmax(table, 0)
    place = divmod(int(positive.argmax()), len(table))
    return float(positive[place]), place


def _numbers(values: tuple[float, ...]) -> list[str]:
    """Print with enough digits to show that the first value is not the sum of the others."""
    gap = abs(values[0] - sum(values[1:]))
    digits = 4 if gap > 2e-3 * abs(values[0]) else 12
    return [f"{value:.{digits}g}" for value in values]


def _describe(point: Any, index: int) -> str:
    if isinstance(point, np.ndarray) and point.size > 8:
        return f"point {index}, an array of shape {point.shape}"
    if isinstance(point, np.ndarray):
        return shorten(np.array2string(point, precision=4, separator=", "), 70)
    text = repr(point.item() if isinstance(point, np.generic) else point)
    return text if len(text) <= 70 else f"point {index}, {text[:55]}..."
