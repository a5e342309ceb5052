import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from eaml import ContrastiveEmbedding, network, retrieval_scores, springs
from eaml.datasets import load
from eaml.estimators.batches import balanced_batches, pixel_maps
from eaml.losses import pair_tables

X, Y = load("wine", return_X_y=True)
ON_SPHERE = pytest.mark.parametrize("loss", ["triplet", "infonce"])
EVERY_LOSS = pytest.mark.parametrize("loss", ["contrastive", "triplet", "infonce"])


def quick(**settings):
    defaults = {"n_steps": 20, "hidden_layer_sizes": (16,), "random_state": 0}
    return ContrastiveEmbedding(**defaults | settings)


def accuracy(embed, X, y, X_test, y_test):
    return KNeighborsClassifier(5).fit(embed(X), y).score(embed(X_test), y_test)


def test_both_losses_equal_the_formula():
    rng = np.random.default_rng(0)
    E, labels = rng.normal(size=(9, 2)), rng.integers(3, size=9)
    pulls, pushes = [], []
    for i, j in combinations(range(9), 2):
        t = np.linalg.norm(E[i] - E[j])
        if labels[i] == labels[j]:
            pulls.append(t**2)
        else:
            pushes.append(max(0, 1.5 - t) ** 2)
    assert 0 < np.count_nonzero(pushes) < len(pushes)
    expected = pytest.approx(np.mean(pulls) + np.mean(pushes))
    i, j = np.triu_indices(9, 1)
    assert springs.marked_pairs(E, *pair_tables(labels), 1.5)[0] == expected
    assert springs.contrastive_loss(E[i], E[j], labels[i] == labels[j], 1.5)[0] == expected


@pytest.mark.parametrize("hidden", [(), (5,), (6, 5, 4)])
@pytest.mark.parametrize("pairs", [False, True])
def test_gradient_through_the_network_matches_finite_differences(hidden, pairs):
    rng = np.random.default_rng(1)
    rows, labels = rng.normal(size=(12, 3)), np.arange(12) % 3
    shapes = [p.shape for p in network.initial_parameters([3, *hidden, 2], rng)]
    ends = np.cumsum([np.prod(shape) for shape in shapes])

    def loss_and_gradient(flat):
        parameters = [p.reshape(s) for p, s in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
        layers = network.forward(parameters, rows)
        if pairs:
            loss, slope = springs.contrastive_loss(*np.split(layers[-1], 2), labels[:6] == 0)
            slope = np.vstack([slope, -slope])
        else:
            loss, slope = springs.marked_pairs(layers[-1], *pair_tables(labels))
        return loss, np.concatenate(network.backward(parameters, layers, slope), axis=None)

    flat = rng.normal(0, 0.6, ends[-1])
    numeric = approx_fprime(flat, lambda flat: loss_and_gradient(flat)[0])
    assert np.abs(numeric).max() > 0.01
    np.testing.assert_allclose(loss_and_gradient(flat)[1], numeric, atol=1e-5)


def test_coinciding_points_of_different_classes_have_a_finite_gradient():
    loss, slope = springs.marked_pairs(np.ones((3, 2)), *pair_tables(np.array([0, 0, 1])))
    assert loss == 1 and not slope.any()


def test_pixel_maps_shift_whole_pixels_and_keep_channels_apart():
    rng, shape = np.random.default_rng(0), (10, 20, 3)
    assert (pixel_maps(shape, 0, 0, rng) == np.arange(600)).all()
    row, column, channel = np.unravel_index(pixel_maps(shape, 0.1, 0, rng), shape)
    middle = np.ravel_multi_index((5, 10, 0), shape)
    assert set(row[:, middle]) == {4, 5, 6} and set(column[:, middle]) == {8, 9, 10, 11, 12}
    assert (channel == np.arange(600) % 3).all()


def test_tables_are_standardised_and_constant_columns_ignored():
    expected = quick().fit(X, Y).transform(X)
    rescaled = X * np.logspace(-6, 6, 13) + 1
    np.testing.assert_allclose(quick().fit_transform(rescaled, Y), expected, atol=1e-5)
    model = quick().fit(np.insert(X, 2, 7.0, axis=1), Y)
    np.testing.assert_allclose(model.transform(np.insert(X, 2, -50.0, axis=1)), expected)
    assert np.isfinite(quick().fit_transform(np.ones((6, 2)), [0, 1] * 3)).all()


def test_pixels_share_one_scale():
    pixels, y = (a[:100] for a in load("digits", return_X_y=True))
    model = quick(image_shape=(8, 8)).fit(pixels, y)
    np.testing.assert_allclose(model.scale_, pixels.std())
    scaled = quick(image_shape=(8, 8)).fit_transform(pixels / 16, y)
    np.testing.assert_allclose(scaled, model.transform(pixels), atol=1e-5)


def test_callback_sees_every_step_and_changes_nothing():
    seen = {}
    model = quick().fit(X, Y, lambda step, model: seen.update({step: model.transform(X)}))
    assert list(seen) == list(range(21)) and len(model.loss_curve_) == 20
    assert not np.allclose(seen[0], seen[20])
    np.testing.assert_array_equal(seen[20], quick().fit_transform(X, Y))


def test_pairs_take_frames_and_any_coding_of_same():
    A = pd.DataFrame(X).add_prefix("f")
    B, same = A[::-1], np.equal(Y, Y[::-1])
    models = [quick().set_output(transform="pandas") for _ in range(3)]
    codings = same, same.astype(float), 2 * same - 1
    first, *rest = (m.fit_pairs(A, B, s).transform(B) for m, s in zip(models, codings, strict=True))
    assert all(first.equals(other) for other in rest) and first.index.equals(B.index)
    assert list(first) == ["contrastiveembedding0", "contrastiveembedding1"]
    with pytest.raises(ValueError, match="column names"):
        quick().fit_pairs(A, B.iloc[:, ::-1], same)


@pytest.mark.parametrize(
    ("B", "same", "message"),
    [
        (X[:3], [0, 1, 0, 1], "same shape"),
        (X[:4], [0, 1], "one value for each"),
        (X[:4], [0, 1, 2, 1], "same holds 0, 1, 2"),
        (X[:4], [0, 1, np.nan, 1], "nan"),
        (X[:4], ["yes", "no", "no", "no"], "'no', 'yes'"),
        (X[:4], [1, 1, 1, 1], "True for every pair"),
        (X[:4] * np.nan, [0, 1, 0, 1], "B contains NaN in row 0"),
    ],
)
def test_bad_pairs_are_explained(B, same, message):
    with pytest.raises(ValueError, match=message):
        quick().fit_pairs(X[:4], B, same)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("n_components", 0), ("n_steps", "many"), ("batch_size", 1), ("learning_rate", 0)],
        *[("hidden_layer_sizes", 5), ("hidden_layer_sizes", (5, 0)), ("noise", -1), ("shift", 2)],
        *[("warp", np.nan), ("image_shape", (4, 4)), ("image_shape", (13,)), ("image_shape", 13)],
        *[("loss", "nca"), ("margin", 3), ("mining", "hard"), ("temperature", 0)],
    ],
)
def test_a_bad_setting_is_named_and_leaves_the_model_unfitted(name, value):
    model = quick().fit(X, Y).set_params(**{name: value})
    with pytest.raises(ValueError, match=name):
        model.fit(X, Y)
    with pytest.raises(NotFittedError):
        model.transform(X)


def test_memory_is_linear_in_the_rows():
    rows = np.random.default_rng(0).normal(size=(9000, 27))
    tracemalloc.start()
    quick().fit_transform(rows, rows[:, 0] > 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * rows.nbytes


@pytest.mark.slow
def test_defaults_suit_a_small_table_from_labels_or_from_pairs():
    model = make_pipeline(ContrastiveEmbedding(random_state=0), KNeighborsClassifier(5))
    assert model.fit(X[::2], Y[::2]).score(X[1::2], Y[1::2]) > 0.92
    i, j = 2 * np.random.default_rng(0).integers(89, size=(2, 300))
    model = ContrastiveEmbedding(random_state=0).fit_pairs(X[i], X[j], Y[i] == Y[j])
    assert accuracy(model.transform, X[::2], Y[::2], X[1::2], Y[1::2]) > 0.9


@pytest.mark.slow
def test_two_learned_dimensions_classify_unseen_digits():
    pixels, y = load("mnist", return_X_y=True)
    model = ContrastiveEmbedding(image_shape=(28, 28), random_state=0).fit(pixels[:4000], y[:4000])
    assert accuracy(model.transform, pixels[:4000], y[:4000], pixels[4000:], y[4000:]) >= 0.93


def test_a_new_loss_needs_only_its_value_and_gradient():
    class TowardsThree(ContrastiveEmbedding):
        def _loss(self, E, labels):
            return float(((E - 3) ** 2).mean()), 2 * (E - 3) / E.size

    embedded = TowardsThree(hidden_layer_sizes=(16,), learning_rate=0.05, random_state=0).fit(X, Y)
    assert np.abs(embedded.transform(X) - 3).mean() < 0.5


@pytest.mark.parametrize("counts", [[500, 30], [5] * 3000, [1, 1, 2, 90]])
def test_balanced_batches_give_each_row_a_match_and_reach_every_class(counts):
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    batches, seen = balanced_batches(labels, 128, rng), set()
    for _ in range(800):
        batch = next(batches)
        classes, sizes = np.unique(labels[batch], return_counts=True)
        available = np.take(counts, classes)
        assert len(classes) == min(len(counts), 64)
        assert (sizes == available.clip(2, 128 // len(classes))).all()
        assert len(set(batch)) == len(batch) - (available == 1).sum()
        seen.update(batch)
    assert len(seen) > 0.99 * len(labels)


def twins(n, seed):
    """Two views of each of n things, which agree in the first four of twelve features."""
    A, B = np.random.default_rng(seed).normal(size=(2, n, 12))
    B[:, :4] = A[:, :4] + 0.05 * B[:, :4]
    return A, B


def twins_found(embed):
    return retrieval_scores(embed(np.vstack(twins(100, 1))), [*range(100)] * 2)["precision_at_1"]


@ON_SPHERE
@pytest.mark.parametrize("given", ["classes", "pairs"])
def test_thousands_of_classes_teach_a_linear_map_to_match_new_ones(loss, given):
    A, B = twins(2000, 0)
    model = ContrastiveEmbedding(8, loss=loss, hidden_layer_sizes=(), n_steps=300, random_state=0)
    if given == "classes":
        model.fit(np.vstack([A, B]), [*range(2000)] * 2)
    else:
        model.fit_pairs(A, B, np.ones(2000))
    assert twins_found(model.transform) > 0.8 and twins_found(np.asarray) < 0.2
    np.testing.assert_allclose(np.linalg.norm(model.transform(A), axis=1), 1)


@EVERY_LOSS
def test_triplets_teach_the_order_of_new_ones(loss):
    model = quick(n_components=8, loss=loss, n_steps=300, batch_size=32, learning_rate=0.01)
    model.fit_triplets(*twins(500, 0), twins(500, 2)[0])
    (A, B), others = twins(300, 1), twins(300, 3)[0]
    near, far = (model.pair_distance(np.stack([A, ends], axis=1)) for ends in (B, others))
    assert np.mean(near < far) > 0.97
    np.testing.assert_allclose(
        near, np.linalg.norm(model.transform(A) - model.transform(B), axis=1)
    )


def test_bad_triplets_and_pairs_are_explained():
    frame = pd.DataFrame(X).add_prefix("f")
    for call, message in [
        (lambda: quick().fit_triplets(X, X, X[1:]), r"'negatives': \(177, 13\)"),
        (lambda: quick().fit_triplets(X, X * np.nan, X), "positives contains NaN"),
        (lambda: quick().fit_triplets(frame, frame, frame.iloc[:, ::-1]), "column names"),
        (lambda: quick(loss="infonce").fit_pairs(X, X, Y == 0), "only those that match"),
        (lambda: quick().fit(X, Y).pair_distance(X), "np.stack"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.warns(UserWarning, match="n_components=1"):
        quick(loss="triplet", n_components=1).fit(X, Y)


@pytest.mark.parametrize(
    ("loss", "change"),
    [("triplet", {"margin": 1}), ("triplet", {"mining": "all"}), ("infonce", {"temperature": 1})],
)
def test_a_loss_takes_its_settings_at_the_next_fit(loss, change):
    model = quick(loss=loss).fit(X, Y)
    before = model.transform(X)
    np.testing.assert_array_equal(model.set_params(loss="contrastive").transform(X), before)
    assert not np.allclose(model.set_params(loss=loss, **change).fit_transform(X, Y), before)


@ON_SPHERE
def test_the_sphere_ignores_copies_and_relatives(loss):
    plain = quick(loss=loss).fit_transform(X, Y)
    doubled = quick(loss=loss).fit(X.repeat(2, axis=0), Y.repeat(2))
    np.testing.assert_array_equal(doubled.transform(X), plain)
    assert not quick(loss=loss).fit(X, Y, groups=Y).loss_curve_.any()  # every match is a relative


@pytest.mark.slow
@ON_SPHERE
def test_the_defaults_on_the_sphere_suit_a_small_table(loss):
    model = ContrastiveEmbedding(loss=loss, random_state=0).fit(X[::2], Y[::2])
    assert retrieval_scores(model.transform(X[1::2]), Y[1::2])["map_at_r"] > 0.85
