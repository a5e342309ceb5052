from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from eaml import losses
from eaml.losses import infonce_loss, triplet_loss

E = np.random.default_rng(0).normal(size=(12, 4))
LABELS = np.array([0, 1, 2, 0, 1, 0, 3, 0, 1, 2, 0, 4])  # classes of 5, 3, 2, 1 and 1
EACH = pytest.mark.parametrize(
    ("loss", "options"),
    [(infonce_loss, {}), *[(triplet_loss, {"mining": mining}) for mining in losses.MININGS]],
)


@pytest.mark.parametrize("mining", losses.MININGS)
def test_the_triplet_loss_equals_the_formula(mining):
    D, costs = np.sqrt(2 * cdist(E, E, "cosine")), []
    for a, p, n in permutations(range(12), 3):
        match = LABELS[a] == LABELS
        mined = {
            "all": True,
            "semihard": D[a, n] > D[a, p],
            "hardest": D[a, p] == D[a, match].max() and D[a, n] == D[a, ~match].min(),
        }
        if match[p] and not match[n] and mined[mining]:
            costs.append(D[a, p] - D[a, n] + 0.3)
    assert_allclose(triplet_loss(E, LABELS, 0.3, mining)[0], np.mean([c for c in costs if c > 0]))


@pytest.mark.parametrize("temperature", [0.05, 2])
def test_infonce_equals_the_formula(temperature):
    logits, costs = (1 - cdist(E, E, "cosine")) / temperature, []
    for a in np.flatnonzero(LABELS < 3):
        others = np.arange(12) != a
        positives = others & (LABELS[a] == LABELS)
        costs.append(logsumexp(logits[a, others]) - logits[a, positives].mean())
    assert_allclose(infonce_loss(E, LABELS, temperature)[0], np.mean(costs))


@EACH
def test_gradients_match_finite_differences(loss, options):
    numeric = approx_fprime(E.ravel(), lambda e: loss(e.reshape(E.shape), LABELS, **options)[0])
    assert np.abs(numeric).max() > 0.01
    assert_allclose(loss(E, LABELS, **options)[1].ravel(), numeric, atol=1e-5)


@EACH
def test_lengths_and_class_names_do_not_matter(loss, options):
    lengths, names = np.logspace(-5, 5, 12)[:, None], [f"class {9 - c}" for c in LABELS]
    (value, slope), (plain, plain_slope) = (
        loss(*batch, **options) for batch in [(E * lengths, names), (E, LABELS)]
    )
    assert_allclose(value, plain)
    assert_allclose(slope * lengths, plain_slope, atol=1e-12)


@EACH
def test_a_batch_with_nothing_to_compare_costs_nothing(loss, options):
    for labels in np.zeros(12), np.arange(12):
        value, slope = loss(E, labels, **options)
        assert value == 0 and not slope.any()


@EACH
def test_zero_and_coinciding_rows_have_a_modest_gradient(loss, options):
    for rows in np.zeros((12, 4)), np.ones((12, 4)), np.vstack([E[:5], E[:5], 0 * E[:2]]):
        value, slope = loss(rows, LABELS, **options)
        assert np.isfinite(value) and np.abs(slope).max() < 10


def test_the_lowest_temperature_gives_one_loss_in_either_precision():
    tables, coldest = losses.pair_tables(LABELS), losses.LOWEST_TEMPERATURE
    single, double = (losses.infonce(rows, *tables, coldest) for rows in (np.float32(E), E))
    assert single[1].dtype == np.float32
    assert_allclose(single[0], double[0], rtol=1e-4)
    assert_allclose(single[1], double[1], atol=0.1)


def test_relatives_are_neither_positives_nor_negatives():
    positive, negative = losses.pair_tables(np.array([0, 0, 0, 1]), np.array([5, 5, 6, 5]))
    assert np.argwhere(np.triu(positive)).tolist() == [[0, 2], [1, 2]]
    assert np.argwhere(np.triu(negative)).tolist() == [[2, 3]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: triplet_loss(E, LABELS, margin=0), "margin=0"),
        (lambda: triplet_loss(E, LABELS, mining="hard"), "'hardest'"),
        (lambda: infonce_loss(E, LABELS, temperature=0), "temperature=0"),
        (lambda: infonce_loss(E, LABELS[1:]), "each of the 12 rows"),
        (lambda: infonce_loss(E, [*"abcabcabcab", None]), "row 11"),
        (lambda: triplet_loss(E * np.nan, LABELS), "E contains NaN"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
