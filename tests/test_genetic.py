import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from eaml.genetic import (
    GeneticSearch,
    RandomSearch,
    crossover,
    keep_elite,
    mutate,
    reflect,
    tournament,
)

LOWER, UPPER = np.full(6, -3.0), np.full(6, 3.0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def bowl(population):
    return ((population - 1.5) ** 2).sum(axis=1)


def test_tournament_odds_follow_rank(rng):
    wins = np.bincount(tournament([0.3, 0.1, 0.4, 0.2], 100_000, rng)) / 100_000
    assert_allclose(wins, np.array([7, 37, 1, 19]) / 64, atol=0.006)


def test_crossover_keeps_the_mean_and_spreads_as_published(rng):
    mothers, fathers = rng.normal(size=(2, 4000, 3))
    a, b = crossover(mothers, fathers, rng, probability=0.9, index=15)
    assert_allclose(a + b, mothers + fathers, atol=1e-12)
    copied = (a == mothers).all(axis=1)
    assert copied.mean() == pytest.approx(0.1, abs=0.02)
    beta = ((a - b) / (mothers - fathers))[~copied].ravel()
    assert stats.kstest(beta, lambda b: np.where(b < 1, b**16 / 2, 1 - b**-16 / 2)).pvalue > 1e-3


def test_mutation_rate_step_and_minimum(rng):
    changes = mutate(np.zeros((2000, 100)), np.repeat([0.5, 2.0], 50), rng)
    assert (changes != 0).mean() == pytest.approx(0.1, abs=0.005)
    for half, step in [(changes[:, :50], 0.5), (changes[:, 50:], 2.0)]:
        assert half[half != 0].std() == pytest.approx(step, rel=0.05)
    assert_array_equal(np.count_nonzero(mutate(np.zeros((50, 9)), 1, rng, rate=0), axis=1), 1)


def test_reflection_is_repeated_mirroring(rng):
    def mirrored(x):
        while not -1 <= x <= 2:
            x = -2 - x if x < -1 else 4 - x
        return x

    genes = rng.uniform(-20, 20, (1, 200))
    assert_allclose(reflect(genes, -1, 2)[0], [mirrored(x) for x in genes[0]], atol=1e-12)
    assert_array_equal(reflect(genes, 0.5, 0.5), 0.5)


def test_only_the_elite_parents_compete():
    parents, children = np.array([[3.0], [1], [2], [0]]), np.array([[7.0], [5], [0.5], [6]])
    assert keep_elite(parents, children).tolist() == [3, 6, 1, 5]


@pytest.mark.parametrize("seed", range(5))
def test_default_search_spends_1230_evaluations_in_the_box_and_never_gets_worse(seed):
    seen = []
    result = GeneticSearch(patience=None).minimize(
        lambda p: seen.append(p) or bowl(p), LOWER, UPPER, random_state=seed
    )
    assert np.shape(seen) == (41, 30, 6)
    assert_array_equal(seen[0][0], 0)
    assert np.abs(seen[0]).max() <= 0.6 < np.abs(seen).max() <= 3
    assert_array_equal(result.costs[:, 0], np.minimum.accumulate([bowl(p).min() for p in seen]))
    assert_array_equal(bowl(result.genomes), result.costs[:, 0])
    control = RandomSearch(patience=None).minimize(bowl, LOWER, UPPER, random_state=seed)
    assert result.costs[-1, 0] < 0.05 < control.costs[-1, 0]


def test_a_generation_is_bred_only_when_it_is_asked_for():
    seen = []
    run = GeneticSearch().generations(
        lambda p: seen.append(p) or bowl(p), LOWER, UPPER, random_state=0
    )
    best = [next(run).population[0] for _ in range(3)]
    assert len(seen) == 3
    result = GeneticSearch().minimize(bowl, LOWER, UPPER, random_state=0)
    assert_array_equal(best, result.genomes[:3])


def test_a_start_at_the_optimum_is_kept_until_patience_runs_out():
    result = GeneticSearch(population_size=7).minimize(bowl, LOWER, UPPER, start=np.full(6, 1.5))
    assert_array_equal(result.genomes, np.full((16, 6), 1.5))
    assert result.last.population.shape == (7, 6)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda p: p.sum(), {}, "whole population"),
        (lambda p: np.nan * bowl(p), {}, "NaN"),
        (bowl, {"start": np.full(6, 4.0)}, "Gene 0 .* outside"),
        (bowl, {"start": np.zeros(2)}, r"needs \(6,\)"),
    ],
)
def test_bad_input_is_named(function, options, message):
    with pytest.raises(ValueError, match=message):
        GeneticSearch().minimize(function, LOWER, UPPER, **options)


def test_the_elite_rule_takes_a_single_cost_for_each_genome():
    assert keep_elite(np.array([1.0, 2.0]), np.array([5.0, 3.0]), n_elites=1).tolist() == [0, 3]
