"""The gradient loss against its literal formula, and every gradient against finite differences."""

import numpy as np
import pytest
from scipy.special import softmax

from eaml import LinearGate
from eaml.estimators.candidate import Candidate
from eaml.gradient import PENALTIES, Batch, Parameters, field_loss, neighbor_loss, penalty_gradient


def problem(K=3, r=2, n=14, m=9, d=4):
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(n, d)), rng.integers(3, size=n)
    rows[5], labels[0] = rows[4], 3  # a copy, and a row alone in its class
    queries = rows[:m] + 0.2 * rng.normal(size=(m, d))
    shapes = (1, d, (d, r), (K, d))
    return Parameters(*(0.6 * rng.normal(size=s) for s in shapes)), queries, rows, labels


def gate(K=3):
    return LinearGate(np.random.default_rng(2).normal(size=(K, 4)), np.arange(K))


def finite_differences(f, array, h=1e-6):
    slopes = np.empty_like(array)
    for i in np.ndindex(array.shape):
        step = np.zeros_like(array)
        step[i] = h
        slopes[i] = (f(array + step) - f(array - step)) / (2 * h)
    return slopes


@pytest.mark.parametrize(
    ("tail", "log_weight"), [(4, lambda D: -4 * np.log(4 + D)), (1e12, np.negative)]
)
def test_the_loss_is_the_formula_under_the_field_that_is_returned(tail, log_weight):
    theta, queries, rows, labels = problem()
    M = Candidate(theta, gate()).field(np.ones(4, bool))[0].metric_at(queries)
    expected = []
    for i, x in enumerate(queries):
        others = np.delete(np.arange(len(rows)), i)
        D = np.array([(x - z) @ M[i] @ (x - z) for z in rows[others]])
        p = softmax(log_weight(D))[labels[others] == labels[i]].sum()
        expected.append(-np.log(p + 0.01))
    losses = field_loss(theta, gate()(queries), queries, Batch(rows, labels), tail)[0]
    np.testing.assert_allclose(losses, expected, 1e-7)


@pytest.mark.parametrize("tail", [1, 4, 1e6])
def test_gradient_by_weights_and_low_rank(tail):
    theta, *data = problem()
    w, U = np.random.default_rng(1).uniform(0.2, 2, data[0].shape), theta.directions
    _, by_w, by_U = neighbor_loss(*data, w, U, tail)
    expected = finite_differences(lambda w: neighbor_loss(*data, w, U, tail)[0].sum(), w)
    np.testing.assert_allclose(by_w, expected, atol=1e-7)
    expected = finite_differences(lambda U: neighbor_loss(*data, w, U, tail)[0].sum(), U)
    np.testing.assert_allclose(by_U, expected, atol=1e-7)


def penalty(theta):
    parts = ((getattr(theta, name), a, b) for name, (a, b) in PENALTIES.items())
    return sum(a * b**2 * np.log1p((t / b) ** 2).sum() for t, a, b in parts)


@pytest.mark.parametrize("part", Parameters._fields)
@pytest.mark.parametrize(("K", "r"), [(3, 2), (1, 0)])
def test_gradients_by_each_part_of_theta(part, K, r):
    theta, queries, rows, labels = problem(K, r)
    data = gate(K)(queries), queries, Batch(rows, labels)
    for value, slopes in [
        (lambda t: field_loss(t, *data, 4)[0].mean(), field_loss(theta, *data, 4)[1]),
        (penalty, penalty_gradient(theta)),
    ]:
        expected = finite_differences(
            lambda array, value=value: value(theta._replace(**{part: array})), getattr(theta, part)
        )
        np.testing.assert_allclose(getattr(slopes, part), expected, atol=1e-7)


def test_float32_stays_float32_and_agrees():
    theta, queries, rows, labels = problem()
    single = Parameters(*map(np.float32, theta))
    data = gate()(queries), queries
    rough = field_loss(single, *map(np.float32, data), Batch(np.float32(rows), labels), 4.0)[1]
    for a, b in zip(rough, field_loss(theta, *data, Batch(rows, labels), 4.0)[1], strict=True):
        assert a.dtype == np.float32
        np.testing.assert_allclose(a, b, atol=1e-5)


def test_weights_on_axes_become_weights_on_directions():
    theta, queries, *_ = problem(K=2, d=6)
    axes = np.random.default_rng(3).normal(size=(4, 2))
    candidate = Candidate(theta, gate(2), axes=axes)
    field, direction_weights = candidate.field(np.ones(4, bool))
    gap, (S, factors) = queries[:, :4], theta.unpack()
    extended = candidate.extend(gap)
    trained = extended**2 @ (np.exp(S) + 1e-3).T
    trained += ((extended @ (factors * theta.directions)) ** 2).sum(axis=1, keepdims=True)
    folded = gap**2 @ (np.exp(field.log_scales) + field.floor).T
    folded += (gap @ field.low_rank) ** 2 @ direction_weights.T
    np.testing.assert_allclose(folded, trained)
    np.testing.assert_allclose(direction_weights.mean(axis=0), 1)
