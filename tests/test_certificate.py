"""The certificate: each step against a literal oracle, then the whole against ``predict``."""

import itertools
import tracemalloc
from functools import cache

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import train_test_split

from eaml import (
    AnchorGate,
    EAMLClassifier,
    GradientEAMLClassifier,
    LinearGate,
    MetricField,
    certificate,
)
from eaml.datasets import load, make_regions
from eaml.estimators.voting import FieldRule
from eaml.theory import box_radius, check_radius, find_flips
from tests.problems import blobs, random_problem

WEIGHTS = {
    "majority": None,
    "gaussian": lambda t: -(t**2) / 2,
    "sharp": lambda t: -50 * t**2,
    "heavy tail": lambda t: -np.log1p(t),
    "step": lambda t: -1.0 * (t > 1),
}


class GivenField(FieldRule):
    """A vote under a field that is given, not learned."""

    max_neighbors, _clips = 25, False

    def __init__(self, field, n_neighbors=1, weights="majority", n_jobs=None, class_weight=None):
        self.field, self.n_neighbors, self.weights = field, n_neighbors, weights
        self.n_jobs, self.class_weight = n_jobs, class_weight

    def fit(self, X, y):
        rows = self._begin_fit(X, y)
        self._use_field(self.field, rows)
        self._finish_fit()
        return self

    def _log_weights(self, distance):
        return WEIGHTS[self.weights] and WEIGHTS[self.weights](distance)


def euclidean(d):
    return MetricField(AnchorGate(np.zeros((1, d)), 1.0), np.zeros((1, d)), floor=0.0)


def moves(rng, radius, d, count):
    """Moves of shape (count, m, d), half of them to the rim of each ball."""
    directions = rng.normal(size=(count, len(radius), d))
    lengths = np.minimum(1, rng.uniform(0, 2, (count, len(radius)))) * radius
    return directions * (lengths / np.linalg.norm(directions, axis=2))[..., None]


def assert_stable(model, X, radius, rng, count=100):
    moved = X + model.scale_ * moves(rng, radius, X.shape[1], count)
    after = model.predict(np.vstack(moved)).reshape(count, -1)
    assert (after == model.predict(X))[:, radius > 0].all()


@pytest.mark.parametrize("seed", range(24))
def test_drift_and_scores_stay_within_their_bounds(seed):
    Z, _, field = random_problem(seed)
    rng, (n, d) = np.random.default_rng(seed), Z.shape
    X, radius, n_pivots = rng.normal(size=(20, d)), 10 ** rng.uniform(-3, 0.5, 20), seed % 3
    scores = certificate.Scores(
        field, field.make_index(Z), X, np.tile(np.arange(n), (20, 1)), n_pivots
    )
    low, high, factor = scores(radius, np.full(20, 10.0))
    pivots = np.tile(Z[:n_pivots].mean(axis=0), (20, 1)) if n_pivots else X
    others = np.concatenate([np.tile(Z, (20, 1, 1)), X[:, None], pivots[:, None]], axis=1)
    for moved in X + moves(rng, radius, d, 30):
        gap = moved[:, None] - others
        D = np.einsum("mni,mij,mnj->nm", gap, field.metric_at(moved), gap)
        assert (low <= D[:-1] - D[-1]).all() and (D[:-1] - D[-1] <= high).all()
        drift = np.abs(field.log_scales_at(moved) - field.log_scales_at(X)).max(axis=1)
        assert (drift <= np.log(factor)).all()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("k", [1, 2, 3, 4, 5])
def test_no_scores_within_the_intervals_beat_a_vote_that_holds(k, weighted):
    rng, listed, m = np.random.default_rng(k), 6, 600
    low = np.sort(rng.integers(0, 9, (listed, m)), axis=0).astype(float)
    high, rest = low + rng.integers(0, 3, low.shape), rng.integers(3, 14, m).astype(float)
    classes = rng.integers(1, 4, low.shape)
    classes[:k] *= rng.random((k, m)) < 0.5
    wins = certificate.Vote(classes, np.zeros(m, int), k, np.ones(4), exact=not weighted)
    holds = wins(low, high, rest, lambda score, most: 0.75**score if weighted else 1.0)
    assert 50 < holds.sum() < m - 50

    # Every row takes either end, equal scores favour the rivals, and k unlisted rivals join in.
    for upper, unlisted in itertools.product(itertools.product([0, 1], repeat=listed), [1, 2, 3]):
        score = np.vstack([np.where(np.c_[list(upper)], high, low), np.tile(rest, (k, 1))])
        label = np.vstack([classes, np.full((k, m), unlisted)])
        order = np.lexsort((-label, score), axis=0)[:k]
        score, label = (np.take_along_axis(a, order, axis=0) for a in (score, label))
        weight = 0.75**score if weighted else 1
        totals = np.array([((label == c) * weight).sum(axis=0) for c in range(4)])
        first = np.take_along_axis(totals, label, axis=0).argmax(axis=0)
        assert (label[first, np.arange(m)] == 0)[holds].all()


@pytest.mark.parametrize("seed", range(40))
def test_no_move_within_the_radius_changes_a_prediction(seed, monkeypatch):
    X, y, field = random_problem(seed)
    rng, (K, d) = np.random.default_rng(seed), field.log_scales.shape
    if seed % 3 == 0:  # duplicates, conflicting labels and tied distances
        X = X.round()
    if seed % 4 == 1:
        gate = LinearGate(rng.normal(size=(K, d)) * 10 ** rng.uniform(-1, 3), rng.normal(size=K))
        field = MetricField(gate, field.log_scales, field.low_rank, floor=0.0)
    if seed % 7 < 3:  # leave nearly every rival to the bound that they share
        monkeypatch.setattr(certificate, "SPARE_RIVALS", 1)
    k = int(rng.choice([1, 1, 2, 3, 4, 6, 11, len(X) - 1, len(X)]))
    model = GivenField(field, k, list(WEIGHTS)[seed % 5 * (seed % 8 > 2)]).fit(X, y)
    queries = np.vstack([X[:8], rng.normal(size=(22, d)), 30 * rng.normal(size=(2, d))])
    radius = model.certified_radius(queries)
    assert np.isfinite(radius).all() and (radius > 0).any()
    assert_stable(model, queries, radius, rng)
    assert check_radius(model, queries, rounds=4, random_state=seed).tightness < 1


@pytest.mark.parametrize("seed", range(20))
def test_the_radius_holds_under_class_weights_and_tied_distances(seed):
    X, y, field = random_problem(seed)
    rng, d = np.random.default_rng(seed), X.shape[1]
    if seed % 2:  # a grid sorted by class, on which distinct rows tie too
        X, y, field = np.sign(X), np.sort(y), euclidean(d)
    weights = dict(enumerate(rng.choice([0.1, 1, 1, 2, 20], 7))) if seed % 4 < 3 else None
    k, kernel = int(rng.choice([1, 2, 3, 6, 11])), ["majority", "majority", "heavy tail"][seed % 3]
    model = GivenField(field, k, kernel, class_weight=weights).fit(X, y)
    queries = np.vstack([X[:8], (X[:4] + X[-4:]) / 2, rng.normal(size=(30, d))])
    radius = model.certified_radius(queries)
    assert (radius > 0).any()
    assert_stable(model, queries, radius, rng)
    assert check_radius(model, queries, rounds=4, random_state=seed).tightness < 1


def test_one_heavy_vote_counts_against_the_radius():
    # At 0 the three votes are for "a". Past 0.5 a "b" takes a seat, and outweighs the other two.
    X, y = np.c_[[-1.0, 0.0, 0.3, 2.0]], ["a", "a", "a", "b"]
    model = GivenField(euclidean(1), 3, class_weight={"b": 3}).fit(X, y)
    assert model.predict([[0.0], [0.51]]).tolist() == ["a", "b"]
    assert 0.2 < model.certified_radius([[0.0]])[0] * model.scale_[0] < 0.5


def test_for_one_euclidean_neighbour_the_radius_reaches_the_nearest_bisector():
    X, y = blobs(n=24, d=3, n_classes=2, spread=2.0)
    model = GivenField(euclidean(3)).fit(X, y)
    queries = blobs(n=200, d=3, n_classes=2, spread=2.0, seed=1)[0]
    Z, x = model.standardize(X), model.standardize(queries)
    D = ((x[:, None] - Z) ** 2).sum(axis=2)
    nearest = D.argmin(axis=1)
    apart = np.linalg.norm(Z[nearest, None] - Z, axis=2) + 1e-300
    bisector = (D - D.min(axis=1, keepdims=True)) / (2 * apart)
    exact = np.where(y != y[nearest, None], bisector, np.inf).min(axis=1)
    ratio = model.certified_radius(queries) / exact
    assert ratio.max() < 1 and np.median(ratio) > 0.97


def test_a_rival_class_can_win_without_the_leader_losing_a_vote():
    # At 0 the votes are a, a, b, c, and "a" keeps both. Past 0.5 a second "b" replaces "c".
    X, y = np.c_[[0.9, -1.0, 1.0, -2.0, 3.0]], ["b", "a", "a", "c", "b"]
    model = GivenField(euclidean(1), 4).fit(X, y)
    assert model.predict([[0.0], [0.51]]).tolist() == ["a", "b"]
    assert 0.1 < model.certified_radius([[0.0]])[0] * model.scale_[0] < 0.5


def test_a_tied_vote_is_certified_until_the_nearest_member_changes():
    model = GivenField(euclidean(1), 2).fit([[-1.0], [1.0]], ["a", "b"])
    radius = model.certified_radius([[-0.4], [0.0], [0.7]])
    np.testing.assert_allclose(radius, [0.4, 0, 0.7], rtol=0.03)


def test_a_later_copy_with_another_label_never_votes():
    model = GivenField(euclidean(1)).fit([[-1.0], [-1.0], [1.0], [1.0]], [0, 1, 1, 0])
    np.testing.assert_allclose(model.certified_radius([[-1.0], [0.5]]), [1, 0.5], rtol=0.03)


def test_a_share_that_underflows_still_counts():
    field = MetricField(LinearGate([[0, 0], [1e5, 0]], [0, 0]), [[0, 3], [0, -3]])
    model = GivenField(field).fit([[1, 0.1], [0, 1], [-9, -9], [8, 7.9]], [0, 1, 0, 1])
    query = np.array([[-0.1, 0.0]])
    assert field.gate(model.standardize(query))[0, 1] == 0
    assert model.predict(query) != model.predict([[0.01, 0.0]])
    assert 0.09 < model.certified_radius(query)[0] * model.scale_[0] < 0.101


@pytest.mark.parametrize("weights", ["majority", "gaussian"])
@pytest.mark.parametrize("k", [1, 5])
def test_rounding_cannot_flip_a_query_next_to_a_border(k, weights):
    X, y = blobs(spread=3.0)
    field = MetricField(AnchorGate(X[:3] / 3, 0.5), np.eye(3, 4), np.ones((4, 1)))
    model = GivenField(field, k, weights).fit(X, y)
    near, far = X[:20], find_flips(model, X[:20], rounds=0).points
    label, rng = model.predict(near), np.random.default_rng(0)
    for _ in range(56):
        middle = (near + far) / 2
        same = (model.predict(middle) == label)[:, None]
        near, far = np.where(same, middle, near), np.where(same, far, middle)
    assert not model.certified_radius(np.vstack([near, far])).any()
    close = near + 1e-6 * (X[:20] - near)
    assert model.certified_radius(close).any()
    assert_stable(model, close, model.certified_radius(close), rng)


def test_intervals_of_radius_zero_hold_the_distances_as_the_search_rounds_them():
    Z, _, field = random_problem(2)
    field = MetricField(euclidean(Z.shape[1]).gate, field.log_scales[:1], field.low_rank)
    distance, nearest = field.make_index(Z).search(Z + 0.1, 5)
    scores = certificate.Scores(field, field.make_index(Z), Z + 0.1, nearest, 0)
    low, high, _ = scores(np.zeros(len(Z)), np.full(len(Z), 10.0))
    assert (low[:-1] < distance.T**2).all() and (high[:-1] > distance.T**2).all()


def test_a_rival_beyond_those_examined_can_come_first_as_a_weight_falls():
    decoys = np.c_[np.linspace(-1.2, -1.3, 40), np.zeros(40)]
    X, y = np.vstack([[1, 0], [0, 1], decoys]), [0] + [1] * 41
    # In raw units, the weight of feature 1 drops from 2 to 0.5 as feature 0 passes zero.
    mean, scale = X.mean(axis=0), X.std(axis=0)
    gate = LinearGate([[0, 0], [1e6 * scale[0], 0]], [0, 1e6 * mean[0]])
    model = GivenField(MetricField(gate, np.log(scale**2 * [[1, 2], [1, 0.5]]), floor=0)).fit(X, y)
    assert model.predict([[-0.001, 0], [0.0001, 0]]).tolist() == [0, 1]
    assert 0.0009 < model.certified_radius([[-0.001, 0]])[0] * scale[0] < 0.001


def test_remote_queries_give_a_number_and_no_warning():
    X, y, field = random_problem(3)
    for k, weights in [(1, "majority"), (5, "majority"), (5, "gaussian")]:
        queries = X[:3] * np.c_[[1e10, 1e40, 1e99]]
        model = GivenField(field, k, weights).fit(X, y)
        radius = model.certified_radius(queries)
        assert (radius >= 0).all()
        assert_stable(model, queries, radius, np.random.default_rng(0))


def test_rescaling_the_metric_changes_nothing():
    X, y, field = random_problem(4)
    scaled = MetricField(field.gate, field.log_scales + 2, field.low_rank * np.e, 1e-3 * np.e**2)
    before, after = (GivenField(f, 3).fit(X, y).certified_radius(X + 0.1) for f in (field, scaled))
    np.testing.assert_allclose(before, after, rtol=1e-6)


@pytest.mark.slow
def test_many_rows_sorted_by_class_in_little_memory_on_any_number_of_threads():
    X, y = blobs(n=9000, d=5, n_classes=3, spread=2.0)
    X, y, queries = X[y.argsort()], np.sort(y), X[:3000] + 0.1
    model = GivenField(euclidean(5), 5, n_jobs=1).fit(X, y)
    tracemalloc.start()
    radius = model.certified_radius(queries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * len(queries)  # an eighth of one table of distances
    assert np.array_equal(radius, model.set_params(n_jobs=2).certified_radius(queries))
    np.testing.assert_allclose(radius[7:9], model.certified_radius(queries[7:9]))
    assert check_radius(model, queries[:30], rounds=3, random_state=0).tightness < 1


def test_bad_input_is_refused():
    with pytest.raises(NotFittedError):
        EAMLClassifier().certified_radius([[0.0]])
    model = GivenField(euclidean(1)).fit([[0.0], [1.0]], [0, 1])
    with pytest.raises(ValueError, match="NaN in row 1"):
        model.certified_radius([[0.0], [np.nan]])
    with pytest.raises(ValueError, match="2 features"):
        model.certified_radius([[0.0, 1.0]])


@cache
def fitted(name):
    X, y = make_regions(1100, random_state=0) if name == "regions" else load(name, return_X_y=True)
    X, X_test, y, _ = train_test_split(X, y, test_size=0.27, stratify=y, random_state=0)
    return EAMLClassifier(random_state=0).fit(X, y), X, y, X_test[:80]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["regions", "iris", "wine", "glass", "haberman", "ecoli", "sonar"])
def test_radii_on_real_data_are_positive_and_survive_a_directed_search(name):
    model, X, y, X_test = fitted(name)
    rules = [(1, "majority"), (model.n_neighbors_, "majority"), (6, "majority"), (30, "gaussian")]
    for k, weights in rules:
        rule = GivenField(model.field_, k, weights).fit(X, y)
        assert (rule.certified_radius(X_test) > 0).mean() >= 0.9
        assert 0.2 < check_radius(rule, X_test, rounds=10, random_state=0).tightness < 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["regions", "iris", "wine", "glass"])
def test_the_radius_is_far_above_the_boxs_and_near_the_flips(name, monkeypatch):
    model, _, _, X_test = fitted(name)
    monkeypatch.setattr(model, "n_neighbors_", 1)
    radius = np.median(model.certified_radius(X_test))
    assert radius >= 500 * np.median(box_radius(model, X_test))
    assert 4 * radius >= np.median(find_flips(model, X_test, random_state=0).distance)


@pytest.mark.slow
def test_the_gradient_classifier_is_certified_even_with_a_constant_column():
    X, y = make_regions(400, random_state=0)
    X = np.column_stack([X, np.full(len(X), 7.0)])
    model, queries = GradientEAMLClassifier(random_state=0).fit(X[:340], y[:340]), X[340:] + 0.01
    radius, flips = model.certified_radius(queries), find_flips(model, queries, random_state=0)
    assert (radius > 0).mean() >= 0.9 and (radius < flips.distance).all()
    assert (model.predict(flips.points) != model.predict(queries)).all()
    moved = np.linalg.norm((flips.points - queries) / model.scale_, axis=1)
    np.testing.assert_allclose(moved, flips.distance)
    assert_stable(model, queries, radius, np.random.default_rng(0))
