"""The neighbour search is exact, and the vote and the choice of k follow their rules."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier

import literal
from eaml import LinearGate, MetricField, NeighborsClassifier
from eaml.estimators.base import NeighborSearch
from eaml.neighbors import distances, vote
from eaml.neighbors.index import NeighborIndex
from eaml.neighbors.shortlist import smallest
from problems import blobs, random_problem

AWKWARD = {
    "plain": lambda X: X,
    "ties": lambda X: np.round(X),
    "copies": lambda X: X[np.arange(len(X)) % 7],
    "huge": lambda X: 1e60 * X,
    "tiny": lambda X: 1e-60 * X,
    "offset": lambda X: 1e9 + X,
    "uneven scales": lambda X: X * [1e8, 1, 1e-8],
    "outliers": lambda X: np.where(np.arange(len(X))[:, None] % 97 == 5, 1e25 * X, X),
    "tight far clusters": lambda X: 1e-4 * X + 1e3 * np.sign(X),
    "remote query": lambda X: np.vstack([X[:-1], 1e40 * X[-1:]]),
}


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize(("metric", "power"), [("euclidean", 2), ("manhattan", 1)])
@pytest.mark.parametrize(("n", "k"), [(1000, 1), (1000, 12), (2500, 5)], ids=["1", "12", "tree"])
def test_search_equals_a_stable_sort(kind, metric, power, n, k, monkeypatch):
    monkeypatch.setattr("eaml.neighbors.shortlist.BLOCK", 2**10)  # several blocks each way
    rows = AWKWARD[kind](np.random.default_rng(k).normal(size=(n + 100, 3)))
    X, Q = rows[:n], rows[n:]
    model = NeighborsClassifier(metric, n_neighbors=k).fit(X, np.arange(n) % 2)
    listed = model.kept_rows_[model._ties]  # in the order in which they win ties
    D = (np.abs(Q[:, None] - X) ** power).sum(axis=2) ** (1 / power)
    distance, nearest = model.kneighbors(Q)
    assert_allclose(distance, np.sort(D[:, listed], axis=1)[:, :k], rtol=1e-12)
    assert_allclose(np.take_along_axis(D, nearest, axis=1), distance, rtol=1e-12)
    if kind in ("plain", "ties", "copies", "offset", "tight far clusters"):
        assert_array_equal(nearest, listed[np.argsort(D[:, listed], axis=1, kind="stable")[:, :k]])


@pytest.mark.parametrize("seed", range(12))
def test_search_under_a_field(seed):
    X, _, field = random_problem(seed)
    X = np.vstack([X, X[:4], X[:4] + 1e-6])
    D = literal.squared_distances(X, X, field)
    distance, nearest = field.make_index(X).search(X, 6)
    assert_array_equal(nearest, np.argsort(D, axis=1, kind="stable")[:, :6])
    assert_allclose(distance**2, np.sort(D, axis=1)[:, :6], rtol=1e-7)


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("level", [-120, 0, 120])
@pytest.mark.parametrize("rank", [0, 2])
def test_a_global_field_finds_the_same_rows_with_half_the_terms(kind, level, rank):
    rng = np.random.default_rng(rank)
    X, Q = np.split(AWKWARD[kind](rng.normal(size=(440, 3))), [400])
    log_scales, U = level + rng.normal(0, 3, (1, 3)), rng.normal(size=(3, rank))
    field = MetricField(LinearGate(np.zeros((1, 3)), np.zeros(1)), log_scales, U, floor=0)
    half, whole = field.make_index(X), NeighborIndex(X, U, field.weights_at)
    assert (len(half._terms), len(whole._terms)) == (5, 8)
    assert_array_equal(half.search(Q, 20), whole.search(Q, 20))
    rivals = Q, 20, 5, np.arange(400) % 3, np.arange(40) % 3
    assert_array_equal(half.search_rivals(*rivals), whole.search_rivals(*rivals))


def test_a_tie_for_the_last_seat_goes_by_rank():
    rng = np.random.default_rng(0)
    D, rank = np.r_[0.0, np.ones(99)], rng.permutation(100)
    _, nearest = smallest(D, np.zeros(100, int), np.arange(100), rank, 2)
    assert nearest.tolist() == [[0, 1 + rank[1:].argmin()]]


@pytest.mark.parametrize("stretch", [0, 1, 1e3])
@pytest.mark.parametrize("d", [1, 5, 300])
def test_float32_errs_by_no_more_than_its_bound(d, stretch):
    rng = np.random.default_rng(d)
    X = rng.normal(size=(40, d)) * 10 ** rng.uniform(-3, 3, (40, 1))
    Z = np.vstack([X + 1e-3 * rng.normal(size=X.shape), -X])
    w, U = 10 ** rng.uniform(-3, 3, X.shape), stretch * rng.normal(size=(d, 2))
    gaps = X[:, None] - Z
    D = (w[:, None] * gaps**2).sum(axis=2) + ((gaps @ U) ** 2).sum(axis=2)
    terms = distances.query_terms(X.T, w.T, U)
    rough = np.float32(terms.T) @ np.float32(distances.reference_terms(Z.T, U))
    a, b = distances.rounding_error(terms, np.float32)
    assert (np.abs(rough - D) <= a[:, None] + b[:, None] * D).all()
    assert (b < 0.5).all()


def test_a_row_is_left_out_by_index_and_only_in_leave_one_out():
    X = [[0.0], [0.0], [0.0], [0.0], [5.0]]
    model = NeighborsClassifier(n_neighbors=2).fit(X, [0, 1, 0, 1, 0])
    others = model.kneighbors(return_distance=False)
    assert others.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]
    assert model.kneighbors(X)[1].tolist() == [[0, 1]] * 4 + [[4, 0]]


def test_kneighbors_is_scikit_learns():
    X, y = blobs()
    ours, theirs = NeighborsClassifier(n_neighbors=4), KNeighborsClassifier(4)
    for arguments in [(), (X[:5] + 0.1,), (X[:5] + 0.1, 9), (None, 2, False)]:
        expected = theirs.fit(X, y).kneighbors(*arguments)
        assert_allclose(ours.fit(X, y).kneighbors(*arguments), expected)
    with pytest.raises(ValueError, match="n_neighbors=61.*<= 60"):
        ours.kneighbors(X, 61)


def test_an_estimator_can_find_neighbours_without_labels():
    class Unlabelled(NeighborSearch):
        n_jobs = None

        def fit(self, X):
            self.index_, self.n_neighbors_ = NeighborIndex(X), 1
            return self

    model = Unlabelled().fit(np.array([[0.0], [1.0], [5.0]]))
    assert model.kneighbors(return_distance=False).tolist() == [[1], [0], [1]]
    assert_allclose(model.kneighbors([[4.5]]), [[[0.5]], [[2]]])


def test_mahalanobis_inverts_the_ridged_covariance():
    X, y = blobs()
    X = np.column_stack([X * [1, 100, 0.01, 1], X[:, 0] - X[:, 3]])  # singular
    C = np.cov(X.T, bias=True)
    D = cdist(X[:9] + 0.01, X, "mahalanobis", VI=np.linalg.inv(C + 1e-3 * np.diag(np.diag(C))))
    distance, _ = NeighborsClassifier("mahalanobis").fit(X, y).kneighbors(X[:9] + 0.01, 5)
    assert_allclose(distance, np.sort(D, axis=1)[:, :5], rtol=1e-8)


def test_input_is_never_rescaled():
    X, y = [[0, 0], [1, 1000]], ["a", "b"]
    assert NeighborsClassifier().fit(X, y).predict([[1, 400]]).tolist() == ["a"]


def test_later_changes_to_the_training_array_do_not_reach_the_model():
    X, y = blobs()
    model = NeighborsClassifier().fit(rows := X.copy(), y)
    before = model.kneighbors(X)
    rows[:] = 0
    assert_array_equal(model.kneighbors(X), before)


@pytest.mark.parametrize("k", [1, 2, 4, 6, 25])
def test_vote_and_shares(k):
    votes = np.random.default_rng(k).integers(4, size=(300, k))
    shares = vote.shares(votes, 4)
    assert shares.argmax(axis=1).tolist() == [literal.vote(list(row)) for row in votes]
    assert_allclose(shares, (votes[:, :, None] == np.arange(4)).mean(axis=1), atol=1e-11)


@pytest.mark.parametrize("names", [("a", "b"), ("b", "a")])
def test_a_tied_vote_goes_to_the_nearest_member_whatever_its_name(names):
    model = NeighborsClassifier(n_neighbors=2).fit([[0.0], [1.0]], names)
    assert tuple(model.predict([[0.4], [0.6]])) == names


@pytest.mark.parametrize("seed", range(4))
def test_k_is_the_smallest_with_the_best_leave_one_out_accuracy(seed):
    X, y = blobs(spread=3, seed=seed)
    X = np.round(X)
    model = NeighborsClassifier().fit(X, y)
    listed = model.kept_rows_[model._ties]
    expected = literal.leave_one_out_accuracy(cdist(X[listed], X[listed]), y[listed], 25)
    assert_allclose(model.leave_one_out_accuracy_, expected)
    assert model.n_neighbors_ == 1 + expected.index(max(expected))
