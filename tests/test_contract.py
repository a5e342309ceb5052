"""What every estimator promises: scikit-learn's conventions, and sense on awkward input."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from dask.base import tokenize
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import eaml
from problems import blobs

BASELINES = [eaml.NeighborsClassifier(m) for m in ("euclidean", "manhattan", "mahalanobis")]
LEARNERS = [
    eaml.EAMLClassifier(),
    eaml.GradientEAMLClassifier(),
    eaml.KernelEAMLClassifier(),
    eaml.LMNN(),
    eaml.ITML(),
    eaml.ContrastiveEmbedding(),
    eaml.ContrastiveEmbedding(8, loss="triplet", hidden_layer_sizes=(32,), batch_size=32),
    eaml.ContrastiveEmbedding(8, loss="infonce", hidden_layer_sizes=(32,), batch_size=32),
]
TRANSFORMERS = [learner for learner in LEARNERS if hasattr(learner, "transform")]

# Awkward input is no excuse for a solver to give up.
pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def seeded(estimator, **options):
    """A copy with a fixed seed, and whichever of the options it has."""
    options = {"random_state": 0} | options
    return clone(estimator).set_params(**{k: options[k] for k in options.keys() & vars(estimator)})


@pytest.fixture(params=BASELINES + LEARNERS, ids=repr)
def estimator(request):
    return seeded(request.param)


def output(model, X):
    """The numbers that a fitted estimator gives for X, whatever its classes are called."""
    return model.kneighbors(X)[0] if is_classifier(model) else model.transform(X)


def as_classifier(estimator):
    if is_classifier(estimator):
        return estimator
    return make_pipeline(estimator, eaml.NeighborsClassifier())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore:With n_components=1")
@estimator_checks.parametrize_with_checks(BASELINES + LEARNERS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_column_names_are_checked(estimator):
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_pandas_output(transformer, check):
    check(type(transformer).__name__, seeded(transformer))


@pytest.mark.parametrize(
    "rename",
    [
        lambda y: np.array(["zebra", "nan"])[y],
        lambda y: 1 - 2 * y,
        lambda y: y == 0,
        lambda y: pd.Series(pd.Categorical.from_codes(y, ["b", "a", "unused"])),
    ],
    ids=["strings", "signs", "booleans", "categories"],
)
def test_class_names_do_not_matter(estimator, rename):
    X, y = blobs(40, n_classes=2, spread=4)
    plain, named = (as_classifier(clone(estimator)).fit(X, labels) for labels in (y, rename(y)))
    predicted, expected = named.predict(X + 1), np.asarray(rename(plain.predict(X + 1)))
    assert_array_equal(predicted, expected)
    assert predicted.dtype == expected.dtype


def awkward_problems():
    X, y = blobs(30, spread=0.3)
    yield "classes of 1, 2 and 3", X, np.r_[y[:24], 3, 4, 4, 5, 5, 5], 0.7
    yield "two rows", X[:2], [0, 1], 1
    yield "three rows", np.array([[0, 0], [0.1, 0], [5, 5]]), [0, 0, 1], 0.6
    yield "one feature", y[:, None] + 0.1 * X[:, :1], y, 0.9
    yield "wide", *blobs(12, 40), 0.3
    yield "copies", np.repeat(X[:6], 10, axis=0), np.repeat(y[:6], 10), 1
    yield "conflicting copies", np.vstack([X, X, X[:5]]), np.r_[y, y, y[:5] + 1], 0.8
    yield "constant columns", np.column_stack([X, np.zeros(30), np.full(30, 0.1)]), y, 0.9
    yield "all rows equal", np.ones((12, 3)), np.arange(12) % 2, 0.5
    yield "far apart", X + 1e6 * y[:, None], y, 1
    yield "nearly singular", np.column_stack([X, X[:, 0] + 1e-13 * X[:, 1]]), y, 0.9


@pytest.mark.parametrize(
    ("X", "y", "least"), [pytest.param(*p[1:], id=p[0]) for p in awkward_problems()]
)
def test_awkward_training_sets(estimator, X, y, least):
    assert as_classifier(estimator).fit(X, y).score(X, y) >= least
    assert np.isfinite(output(estimator, X + 0.5)).all()


def test_more_neighbours_than_rows():
    model = eaml.EAMLClassifier(n_neighbors=9, random_state=0).fit([[0], [1], [5]], [0, 0, 1])
    assert (model.n_neighbors_, len(model.field_.gate.anchors)) == (3, 3)
    assert model.predict([[5]]).tolist() == [0]


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_units_do_not_matter_to_learners(learner):
    X, y = blobs(spread=2)
    Q, _ = blobs(200, spread=2)
    plain = as_classifier(seeded(learner)).fit(X, y)
    units = np.array([1e3, 1e-6, 1, 7e4])
    scaled = as_classifier(seeded(learner)).fit((X + 3) * units, y)
    assert_array_equal(scaled.predict((Q + 3) * units), plain.predict(Q))


def test_the_value_of_a_constant_column_does_not_matter(estimator):
    X, y = blobs(107, spread=2)  # the computed mean of 107 such values misses them
    zero, huge = (np.column_stack([X, np.full(107, value)]) for value in (0, 1e30 / 3))
    first, second = (seeded(estimator, max_generations=3, n_steps=5) for _ in range(2))
    assert_array_equal(output(first.fit(zero, y), zero), output(second.fit(huge, y), huge))


@pytest.mark.parametrize(
    "learner", [*LEARNERS, eaml.LMNN(standardize=False), eaml.ITML(standardize=False)], ids=repr
)
def test_a_column_that_was_constant_in_training_is_ignored_later(learner):
    X, y = blobs(spread=2)
    before, after = (np.column_stack([X, np.full(len(X), value)]) for value in (0, 1.7e9))
    model = seeded(learner, max_generations=3, n_steps=5).fit(before, y)
    assert_array_equal(output(model, after), output(model, before))


@pytest.mark.slow
@pytest.mark.parametrize("kind", [np.int8, np.uint8, np.uint64])
def test_numpy_integers_serve_as_parameters(estimator, kind):
    X, y = blobs(200, spread=2)
    plain = seeded(estimator, max_generations=3, n_steps=5, n_neighbors=3)
    small = {k: kind(v) for k, v in plain.get_params().items() if type(v) is int and v < 128}
    typed = clone(plain).set_params(**small)
    assert_array_equal(output(typed.fit(X, y), X), output(plain.fit(X, y), X))


def test_a_seed_may_have_128_bits(estimator):
    X, y = blobs(20)
    one, two = (seeded(estimator, random_state=2**127, max_generations=1, n_steps=2) for _ in "12")
    assert_array_equal(output(one.fit(X, y), X), output(two.fit(X, y), X))


def test_a_new_setting_waits_for_the_next_fit(estimator):
    X, y = blobs(spread=3)
    model = seeded(estimator, max_generations=3, n_steps=5).fit(X, y)
    answer = model.predict_proba if is_classifier(model) else model.transform
    before = answer(X + 0.3)
    model.set_params(**{k: v / 2 for k, v in model.get_params().items() if type(v) is float})
    assert_array_equal(answer(X + 0.3), before)


def test_whole_numbers_stored_as_objects_are_labels(estimator):
    X, y = blobs(20)
    model = as_classifier(seeded(estimator, max_generations=3, n_steps=5))
    assert_array_equal(model.fit(X, y.astype(object)).predict(X), model.fit(X, y).predict(X))


@pytest.mark.slow
def test_a_seed_fixes_the_model_for_any_n_jobs_and_spares_the_global_state(estimator):
    X, y = blobs(500, spread=2)
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    one, two = (seeded(estimator, n_jobs=n, max_generations=5).fit(X, y) for n in (1, 2))
    seeded(estimator, random_state=None).fit(X[:30], y[:30])
    assert_array_equal(output(one, X + 1), output(two, X + 1))
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002


@pytest.mark.slow
def test_grid_search_on_a_dataframe_then_pickle(estimator):
    X, y = blobs(spread=0.5)
    frame = pd.DataFrame(X, columns=list("abcd"))
    pipeline = as_classifier(estimator)
    name = "n_neighbors" if pipeline is estimator else "neighborsclassifier__n_neighbors"
    search = GridSearchCV(pipeline, {name: [1, 3]}, cv=2, error_score="raise").fit(frame, y)
    assert search.best_score_ > 0.8
    assert_allclose(
        pickle.loads(pickle.dumps(search)).predict_proba(frame), search.predict_proba(frame)
    )


@pytest.mark.slow
def test_memory_stays_far_below_a_table_of_all_distances(estimator):
    X, y = blobs(9000, 27, spread=2)
    model = seeded(estimator, max_generations=1, n_steps=2, n_jobs=1, n_landmarks=500)
    tracemalloc.start()
    try:
        output(model.fit(X, y), X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 9000**2  # one byte for each pair


@pytest.mark.parametrize(("value", "remedy"), [(np.nan, "SimpleImputer"), (-np.inf, "clip")])
def test_a_bad_value_is_located(estimator, value, remedy):
    X, y = blobs(20)
    bad = pd.DataFrame(X, columns=list("abcd"))
    estimator.fit(bad, y)
    bad.loc[7, "c"] = value
    for call in (lambda: output(estimator, bad), lambda: estimator.fit(bad, y)):
        with pytest.raises(ValueError, match=f"row 7, column 'c'.*{remedy}"):
            call()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (X, y + X[:, 0]), "continuous"),
        (lambda X, y: (X, 0 * y), "only one class"),
        (lambda X, y: (X, ["a", "b"] * 9 + [np.nan, "a"]), "row 18"),
        (lambda X, y: (X, pd.Series(["a", None] * 10)), "row 1"),
        (lambda X, y: (X, pd.Series(["a", 1] * 10)), "several types"),
        (lambda X, y: (X[:, 0], y), "Reshape"),
        (lambda X, y: (X, y[1:]), "20, 19"),
        (lambda X, y: (pd.DataFrame({"a": X[:, 0], "town": "Oslo"}), y), "Oslo"),
    ],
)
def test_unusable_training_sets_are_explained(estimator, spoil, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*spoil(*blobs(20)))


@pytest.mark.parametrize("value", [-7.5, np.nan, "many"])
def test_a_parameter_out_of_range_is_named(estimator, value):
    for name in estimator.get_params().keys() - {"verbose", "initial_genome"}:
        with pytest.raises(ValueError, match=name):
            clone(estimator).set_params(**{name: value}).fit(*blobs(20))


def test_dask_tells_apart_models_that_were_fitted_to_different_rows(estimator):
    """It would know a dataclass by its parameters alone, and give one the other's predictions."""
    first, second = (clone(estimator).fit(*blobs(20, seed=seed)) for seed in (0, 1))
    assert tokenize(first) != tokenize(second)
