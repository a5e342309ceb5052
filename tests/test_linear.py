"""LMNN and ITML, against their literal losses and against solvers that share no code with them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime, minimize
from scipy.spatial.distance import cdist, pdist
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from eaml import ITML, LMNN, NeighborsClassifier
from eaml.datasets import load
from eaml.estimators import itml, lmnn
from eaml.estimators.sample import take_sample
from problems import blobs

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(params=[LMNN(), ITML(random_state=0)], ids=["LMNN", "ITML"])
def learner(request):
    return clone(request.param)


def literal_lmnn_loss(X, y, A, k=3, mu=0.5):
    before, D = cdist(scale(X), scale(X)), cdist(X @ A.T, X @ A.T, "sqeuclidean")
    total = 0
    for i in range(len(X)):
        mates = [j for j in np.argsort(before[i], kind="stable") if y[j] == y[i] and j != i]
        for j in mates[:k]:
            total += (1 - mu) * D[i, j] + mu * np.maximum(1 + D[i, j] - D[i, y != y[i]], 0).sum()
    return total


def bregman_projections(gaps, same, bounds, gamma):
    """Algorithm 1 of Davis et al.: satisfy one constraint at a time, and go round again."""
    M, slack, duals = np.eye(gaps.shape[1]), np.where(same, *bounds), np.zeros(len(gaps))
    for _ in range(500):
        for c, (v, sign) in enumerate(zip(gaps, np.where(same, 1, -1), strict=True)):
            D = v @ M @ v
            step = min(duals[c], sign * gamma / (gamma + 1) * (1 / D - 1 / slack[c]))
            duals[c] -= step
            slack[c] = 1 / (1 / slack[c] + sign * step / gamma)
            M = M + sign * step / (1 - sign * step * D) * np.outer(M @ v, M @ v)
    return M


def assert_gradient(loss, point):
    numeric = approx_fprime(point.ravel(), lambda p: loss(p.reshape(point.shape))[0], 1e-7)
    assert np.abs(numeric).max() > 1
    assert_allclose(loss(point)[1].ravel(), numeric, atol=1e-5 * np.abs(numeric).max())


def test_lmnn_gradient_matches_finite_differences():
    X, y = blobs(40, spread=2)
    y[:3] = 3, 4, 4
    A = np.random.default_rng(0).normal(size=(2, 4)) / 3
    sample = take_sample(LMNN(), X, y, None)
    loss = lmnn.TripletLoss(sample, lmnn.choose_targets(X, y, 3), 0.3, np.eye(4) + 1)
    listed = loss.scan(A)[1]
    assert_gradient(lambda A: loss(listed, 0.2, A), A)
    assert_allclose(loss(listed, 1e-9, A)[0], loss.scan(A)[0])


def test_itml_gradient_matches_finite_differences():
    X, y = blobs(40, spread=2)
    rng = np.random.default_rng(0)
    first, second = itml.draw_pairs(y, 30, rng)
    pairs = first, second, y[first] == y[second]
    loss = itml.LogDetLoss(X, pairs, np.array([20.0, 90.0]), 3.0, rng.normal(size=(4, 4)))
    assert_gradient(loss, loss.start + rng.normal(size=(4, 4)) / 3)


@pytest.mark.parametrize(("k", "mu", "n_components"), [(3, 0.5, None), (1, 0.8, 2), (50, 0.1, 1)])
def test_lmnn_reports_the_literal_loss(k, mu, n_components):
    X, y = blobs(50, spread=2)
    y[:3] = 3, 4, 4
    model = LMNN(k, push_weight=mu, n_components=n_components).fit(X, y)
    assert model.components_.shape == (n_components or 4, 4)
    assert_allclose(model.loss_, literal_lmnn_loss(X, y, model.components_, k, mu), rtol=1e-6)


def test_the_ridge_adds_a_multiple_of_the_trace():
    X, y = blobs(50, spread=2)
    X = scale(X)
    model = LMNN(ridge=2).fit(X, y)
    typical = ((X[model.targets_] - X[:, None]) ** 2).sum(axis=2).mean()
    penalty = 2 * typical * np.trace(model.get_mahalanobis_matrix())
    assert_allclose(model.loss_, literal_lmnn_loss(X, y, model.components_) + penalty, rtol=1e-6)


@pytest.mark.slow
def test_lmnn_by_default_does_not_overfit_raw_pixels():
    X, y = load("mnist", return_X_y=True)
    safe, published = (
        make_pipeline(model, NeighborsClassifier()).fit(X[:150], y[:150]).score(X[-500:], y[-500:])
        for model in (LMNN(), LMNN(ridge=0))
    )
    assert safe > max(0.65, published + 0.1)


@pytest.mark.parametrize(("name", "metric_learn"), [("wine", 210.27), ("iris", 234.63)])
def test_lmnn_loss_is_no_higher_than_metric_learns(name, metric_learn):
    X, y = load(name, return_X_y=True)
    assert literal_lmnn_loss(X, y, LMNN().fit(X, y).components_) <= metric_learn


@pytest.mark.slow
def test_lmnn_reaches_the_minimum_found_by_a_simplex_search():
    X, y = blobs(24, 2, spread=3)

    def loss(p):
        return literal_lmnn_loss(X, y, np.array([p[:2], [0, p[2]]]))

    best = minimize(loss, [1, 0, 1], method="Nelder-Mead").fun
    assert_allclose(LMNN().fit(X, y).loss_, best, rtol=1e-3)


@pytest.mark.slow
def test_a_sample_of_impostors_comes_close_to_all_of_them(monkeypatch):
    X, y = blobs(400, n_classes=40, spread=5)
    exact = LMNN().fit(X, y)
    monkeypatch.setattr(lmnn, "MOST_PAIRS", 0)
    loss = lmnn.TripletLoss(take_sample(LMNN(), X, y, None), exact.targets_, 0.5, 0 * np.eye(4))
    rows, _, thinning = loss.scan(exact.components_)[1]
    assert thinning > 1 and len(rows) <= 30 * len(X)
    assert_allclose(LMNN().fit(X, y).loss_, exact.loss_, rtol=0.005)


@pytest.mark.parametrize(("gamma", "d"), [(0.1, 3), (1, 3), (20, 3), (1, 30)])
def test_itml_agrees_with_bregman_projections(gamma, d):
    A, B = np.random.default_rng(0).normal(size=(2, 10, d)) * np.linspace(0.5, 2, d)
    same, bounds = np.arange(10) % 2 == 0, (1.0 * d, 4.0 * d)
    model = ITML(gamma, bounds=bounds, standardize=False).fit_pairs(A, B, same)
    expected = bregman_projections(A - B, same, bounds, gamma)
    assert np.abs(expected - np.eye(d)).max() > 0.05
    assert_allclose(model.get_mahalanobis_matrix(), expected, atol=1e-5)


def test_itml_converges_on_nearly_collinear_features_with_a_large_gamma():
    X, y = load("glass", return_X_y=True)
    usual, strict = (ITML(1e4, tol=tol, random_state=0).fit(X, y) for tol in (1e-6, 1e-10))
    assert_allclose(usual.loss_, strict.loss_, rtol=1e-6)


def test_itml_bounds_are_percentiles_of_squared_distances():
    X, y = blobs()
    expected = np.percentile(pdist(scale(X), "sqeuclidean"), [5, 95])
    assert_allclose(ITML(random_state=0).fit(X, y).bounds_, expected, rtol=1e-6)


def test_drawn_pairs_cover_exactly_the_pairs_of_each_kind():
    y = np.array([0, 1, 0, 2, 1, 0])
    first, second = itml.draw_pairs(y, 500, np.random.default_rng(0))
    drawn = np.zeros((2, 6, 6), bool)
    drawn[np.repeat([0, 1], 500), first, second] = True
    assert_array_equal(drawn, [(y[:, None] == y) & ~np.eye(6, dtype=bool), y[:, None] != y])


def test_pairs_of_equal_rows_are_ignored():
    A, B = np.random.default_rng(0).normal(size=(2, 8, 3))
    signs, model = np.resize([1, -1], 8), ITML(bounds=(1, 9), standardize=False)
    expected = model.fit_pairs(A, B, signs > 0).get_mahalanobis_matrix()
    model.fit_pairs(np.vstack([A, A]), np.vstack([B, A]), np.tile(signs, 2))
    assert_allclose(model.get_mahalanobis_matrix(), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["ecoli", "haberman"])
def test_tiny_classes_and_conflicting_copies_in_real_data(learner, name):
    X, y = load(name, return_X_y=True)
    assert np.isfinite(learner.fit_transform(X, y)).all()
    assert learner.loss_ > 0 and learner.components_.any()


@pytest.mark.parametrize("shape", [(60, 4), (12, 30)])
def test_units_do_not_change_the_distances(learner, shape):
    X, y = blobs(*shape, spread=2)
    moved = (X + 5) * np.geomspace(1e-6, 1e6, shape[1])
    expected = pdist(learner.fit_transform(X, y))
    assert_allclose(pdist(learner.fit_transform(moved, y)), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("copies", [1, 2])
def test_a_map_learned_from_fewer_rows_than_features_suits_new_rows(learner, copies):
    X, y = blobs(215, 40)
    learner.fit(np.repeat(X[:15], copies, axis=0), np.repeat(y[:15], copies))
    Z = learner.transform(X)
    assert (y[cdist(Z[15:], Z[:15]).argmin(axis=1)] == y[15:]).mean() > 0.95


def test_map_matrix_and_pair_distance_agree_on_raw_rows(learner):
    X, y = load("wine", return_X_y=True)
    Z, gaps = learner.fit_transform(X, y), X[:50] - X[50:100]
    assert_allclose(Z, X @ learner.components_.T, atol=1e-10)
    expected = np.sqrt(np.einsum("ij,jk,ik->i", gaps, learner.get_mahalanobis_matrix(), gaps))
    assert_allclose(learner.pair_distance(np.stack([X[:50], X[50:100]], axis=1)), expected)
    with pytest.raises(ValueError, match=r"\(n_pairs, 2, 13\)"):
        learner.pair_distance(X)


def test_stopping_early_warns(learner):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        learner.set_params(max_iter=2).fit(*blobs(spread=2))
    assert learner.n_iter_ == 2


def test_too_much_work_is_refused_and_leaves_no_model(learner):
    learner.fit(*blobs())
    with pytest.raises(ValueError, match="features is 5,001, .* 5,000.*PCA"):
        learner.fit(*blobs(6, 5001))
    with pytest.raises(NotFittedError):
        learner.get_mahalanobis_matrix()


def test_lmnn_refuses_too_many_rows():
    with pytest.raises(ValueError, match="rows is 100,001, .* 100,000.*sample"):
        LMNN().fit(*blobs(100_001, 1))


def test_pairs_must_have_the_same_columns():
    A = pd.DataFrame(blobs(4)[0], columns=list("abcd"))
    with pytest.raises(ValueError, match="column names"):
        ITML().fit_pairs(A, A[list("badc")], [1, 0, 1, 0])


@pytest.mark.parametrize("bounds", [(0, 1), (1, np.inf), (1, 2, 3), (9, 1)])
def test_unusable_bounds_are_explained(bounds):
    with pytest.raises(ValueError, match="bounds"):
        ITML(bounds=bounds).fit(*blobs())


def test_bounds_may_be_a_series_of_quantiles():
    bounds = pd.Series(np.arange(101.0)).quantile([0.05, 0.95])
    model = ITML(bounds=bounds, random_state=0).fit(*load("iris", return_X_y=True))
    assert model.bounds_.tolist() == [5, 95]
