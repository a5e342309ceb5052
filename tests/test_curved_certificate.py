"""The certificate and the theory's checks under a gate whose borders curve."""

import numpy as np
import pytest

from eaml import GradientEAMLClassifier, MetricField, QuadraticGate, theory
from eaml.datasets import make_regions
from eaml.theory.lipschitz import query_gradient
from tests.problems import random_problem
from tests.test_certificate import WEIGHTS, GivenField, assert_stable, moves


def curved_problem(seed):
    X, y, field = random_problem(seed)
    rng, d = np.random.default_rng(seed), X.shape[1]
    K, columns = 2 + seed % 3, rng.permutation(d)[: 1 + seed % d]
    curvature = rng.normal(size=(K, len(columns), len(columns))) * 10 ** rng.uniform(-1, 1.5)
    gate = QuadraticGate(
        rng.normal(size=(K, d)) * (seed % 2), rng.normal(size=K), curvature, columns
    )
    return X, y, MetricField(gate, rng.uniform(-2, 2, (K, d)), field.low_rank), rng


def drift_holds(seed):
    X, _, field, rng = curved_problem(seed)
    queries = rng.normal(size=(30, X.shape[1])) * np.linspace(0, 1.5, 30)[:, None]
    for radius in (0.01, 0.2, 1.5):
        moved = queries + moves(rng, np.full(30, radius), X.shape[1], 50)
        after = field.log_scales_at(np.vstack(moved)).reshape(moved.shape)
        drift = np.abs(after - field.log_scales_at(queries)).max(axis=(0, 2))
        if (drift > theory.log_scale_drift(field, queries, radius)).any():
            return False
    return True


@pytest.mark.parametrize("seed", range(12))
def test_no_move_drifts_further_than_the_bound(seed):
    assert drift_holds(seed)


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("bend", lambda gate, true=QuadraticGate.bend: true(gate) / 2),
        ("slopes", lambda gate, X: np.tile(gate.weights, (len(X), 1, 1))),
    ],
)
def test_that_attack_finds_a_planted_fault(monkeypatch, name, fault):
    monkeypatch.setattr(QuadraticGate, name, fault)
    assert not all(map(drift_holds, range(12)))


@pytest.mark.parametrize("seed", range(12))
def test_no_move_within_the_radius_changes_a_prediction(seed):
    X, y, field, rng = curved_problem(seed)
    model = GivenField(field, [1, 3, 6][seed % 3], list(WEIGHTS)[seed % 4]).fit(X, y)
    queries = np.vstack([X.mean(axis=0), X[:8], rng.normal(size=(20, X.shape[1]))])
    radius = model.certified_radius(queries)
    assert (radius > 0).any()
    assert_stable(model, queries, radius, rng)
    assert theory.check_radius(model, queries, rounds=4, random_state=seed).tightness < 1


def test_the_radius_stops_at_the_rim_of_a_disc_and_would_not_without_the_bend(monkeypatch):
    # The rows are standardised already. Leaving the disc of radius 0.1 swaps the two weights.
    X, y = 2**0.5 * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]), [0, 0, 1, 1]
    gate = QuadraticGate(np.zeros((2, 2)), [100, 0], [np.zeros((2, 2)), 1e4 * np.eye(2)], [0, 1])
    model = GivenField(MetricField(gate, [[-2, 2], [2, -2]])).fit(X, y)
    assert model.predict([[0, 0], [0.101, 0]]).tolist() == [0, 1]
    assert 0.09 < model.certified_radius([[0, 0]])[0] < 0.1
    monkeypatch.setattr(QuadraticGate, "bend", lambda gate: 0.0)
    assert model.certified_radius([[0, 0]])[0] > 0.101


@pytest.mark.parametrize("seed", range(3))
def test_slopes_match_finite_differences_and_stay_below_the_lipschitz_bound(seed):
    X, _, field, rng = curved_problem(seed)
    x, z = rng.normal(size=(2, 1, X.shape[1])) / 4
    ahead, behind = x + 1e-6 * np.eye(x.size), x - 1e-6 * np.eye(x.size)
    by_x = (field.feature_weights(ahead) - field.feature_weights(behind)) / 2e-6
    steepest = np.linalg.norm(by_x, axis=0).max()
    np.testing.assert_allclose(theory.field_slope(field, x), steepest, rtol=1e-4, atol=1e-7)
    change = field.pairwise_distances(ahead, z) ** 2 - field.pairwise_distances(behind, z) ** 2
    np.testing.assert_allclose(query_gradient(field, x, z), change.T / 2e-6, atol=1e-5)
    assert theory.check_lipschitz(field, X, random_state=0).holds


def test_a_curved_gate_has_a_lipschitz_constant_only_within_a_ball():
    gate = QuadraticGate(np.zeros((2, 2)), [0, 0], [np.zeros((2, 2)), [[0, 1], [0, 0]]], [0, 1])
    field = MetricField(gate, [[-2, 0], [0, 0]])
    assert theory.fitted_lipschitz(field) == np.inf
    assert theory.fitted_lipschitz(field, radius=3) == pytest.approx(2 * 3 / 4)


@pytest.mark.slow
def test_a_learned_disc_is_certified_and_survives_a_directed_search():
    X, y = make_regions(840, 1, 0, border="round")
    model = GradientEAMLClassifier(random_state=0).fit(X[:800], y[:800])
    assert isinstance(model.field_.gate, QuadraticGate)
    assert (model.certified_radius(X[800:]) > 0).mean() >= 0.9
    assert 0.1 < theory.check_radius(model, X[800:], rounds=8, random_state=0).tightness < 1
