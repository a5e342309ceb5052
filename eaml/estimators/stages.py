"""Grow a metric field in stages, and keep a stage only if it does better on held-out rows."""

from dataclasses import dataclass

import numpy as np

from eaml._support.arrays import Floats, Ints, Seed
from eaml._support.inputs import check_number, make_rng
from eaml._support.progress import progress_bar
from eaml._support.scaling import usable
from eaml._support.threads import single_threaded
from eaml.descent import Adam
from eaml.estimators.candidate import LOG_SHRINK, Candidate
from eaml.estimators.sample import redundancy
from eaml.field import MetricField
from eaml.gradient import Batch, Parameters, field_loss, penalty_gradient
from eaml.mixture import fit_gate

# These, and the constants below and in eaml.gradient, are empirical: chapter 20 says on what data.
RATES = [0.045 if part == "directions" else 0.15 for part in Parameters._fields]
SMALLEST_BATCH, LARGEST_BATCH, FEWEST_QUERIES = 60, 2048, 128
FEWEST_HELD_OUT, MOST_HELD_OUT = 10, 1500

#: A region starts with its own feature's log-scale this far above the largest of the global field.
OWN_FEATURE_GAIN = 1.0
#: The gate and the metrics are fitted in turn, this many times each.
ROUNDS = 3
#: What a neighbour outside a region still counts there, so that a region can win rows back.
OUTSIDE_WEIGHT = 0.02
#: The least fall in held-out loss that counts. Giving up jitter costs robustness, so it needs more.
MIN_GAIN, MIN_GAIN_OVER_JITTER = 0.01, 0.03


def hold_out(n: int, rng: np.random.Generator, groups: Ints | None = None) -> tuple[Ints, Ints]:
    """Shuffle n row numbers into 30% held out and the rest. Too few to judge by become none."""
    order, cut = rng.permutation(n), min(int(0.3 * n), MOST_HELD_OUT)
    held = np.arange(n) < cut
    if groups is not None:  # whole groups, until they fill the cut or only two are left
        turns = rng.permutation(groups.max() + 1)[groups[order]]
        held = turns <= min(np.sort(turns)[cut - 1], groups.max() - 2)
    if min(cut, held.sum()) < FEWEST_HELD_OUT:
        held[:] = False
    return order[held][:MOST_HELD_OUT], order[~held]


def improves_on(stage: Candidate, rival: Candidate, relatives: int = 1) -> bool:
    """Tell whether the held-out loss fell by a least gain plus two standard errors."""
    gains = rival.losses - stage.losses
    min_gain = MIN_GAIN_OVER_JITTER if rival.jitter else MIN_GAIN
    return bool(gains.mean() > min_gain + 2 * gains.std() / (len(gains) / relatives) ** 0.5)


@dataclass(kw_only=True)
class Trainer:
    """Learns a field. :class:`~eaml.GradientEAMLClassifier` describes the settings."""

    n_regions: int
    rank: int
    tail: float
    jitter: float
    regularization: float
    n_steps: int
    random_state: Seed
    verbose: bool

    def __post_init__(self) -> None:
        check_number("n_regions", self.n_regions, 1, whole=True)
        check_number("rank", self.rank, 0, whole=True)
        check_number("tail", self.tail, 0.1, 1e6)
        check_number("jitter", self.jitter, 0, 100)
        check_number("regularization", self.regularization, 0, 1e9)
        check_number("n_steps", self.n_steps, 0, whole=True)
        self.tail, self.n_steps = float(self.tail), int(self.n_steps)
        self.rng = make_rng(self.random_state)

    def fit(self, sample: Batch, oblique: bool) -> Candidate:
        """Choose a stage on some of the standardised rows, and return it trained on them all.

        The ``oblique`` stage lets regions weigh directions too, which only a kernel can use.
        """
        rows, labels, groups, _ = sample
        self.table, self.used = rows, usable(rows)
        self.sample = sample._replace(rows=rows.astype(np.float32).compress(self.used, axis=1))
        self.relatives = redundancy(labels, groups)
        self.held_out, self.seen = hold_out(len(rows), self.rng, groups)
        wanted = {"sharp": self.jitter > 0, "local": self.n_regions > 1}
        wanted["oblique"] = oblique and wanted["local"]
        trials = [name for name in wanted if wanted[name] and len(self.held_out)]
        # Two runs of descent make "global", one ends each other stage, and one finishes the best.
        steps = (3 + len(trials)) * self.n_steps
        with single_threaded(), progress_bar(steps, "step", self.verbose) as self.advance:
            self.stages, self.best = self.grow(trials)
            kept = self.stages[self.best]
            if kept.gate:
                kept = self.regate(kept, self.rng.permutation(len(rows))[:LARGEST_BATCH]) or kept
            return self.train(kept, np.arange(len(rows)))

    def held_out_field(self) -> MetricField:
        """Return the field of the best stage, as it was before it saw the held-out rows."""
        return self.stages[self.best].field(self.used)[0]

    def grow(self, trials: list[str]) -> tuple[dict[str, Candidate], str]:
        """Return the stage "global" and those named, and the name of the one to keep."""
        d, jitter = self.sample.rows.shape[1], float(self.jitter)
        # Weights come first, so that the directions find nuisance features already muted.
        theta = self.train(Candidate(Parameters.euclidean(d), jitter=jitter), self.seen).theta
        # V = 0 is a saddle, so the directions start a little way off it.
        V = self.rng.standard_normal((d, min(self.rank, d)), np.float32) * (0.1 / d**0.5)
        stages = {"global": self.attempt(Candidate(theta._replace(directions=V), jitter=jitter))}
        kept = "global"
        for name in trials:
            # A stage must beat the one kept so far, and every global one.
            rivals = [stages[each] for each in stages if each in ("global", "sharp", kept)]
            start = self.propose(name, stages)
            if start is None:  # no gate was found, so the field stays as it was
                stages[name] = rivals[-1]
                for _ in range(self.n_steps):
                    self.advance("no regions")
                continue
            stages[name] = self.attempt(start)
            if all(improves_on(stages[name], rival, self.relatives) for rival in rivals):
                kept = name
        return stages, kept

    def propose(self, name: str, stages: dict[str, Candidate]) -> Candidate | None:
        """Return where the named stage starts, given those before it, or None to skip it."""
        latest = stages.get("sharp", stages["global"])
        start, batch = Candidate(latest.theta), self.seen[:MOST_HELD_OUT]
        if name == "oblique":
            # Regions pay where the classes have fine detail, which is what jitter blurs.
            gain = (stages["global"].losses - latest.losses).mean()
            if "sharp" in stages and gain < MIN_GAIN_OVER_JITTER:
                return None
            start = start.with_axes(int(self.n_regions), self.sample.take(batch), self.tail)
        return start if name == "sharp" else self.split(start, batch)

    def attempt(self, start: Candidate) -> Candidate:
        """Train on the seen rows, and measure the result on the held-out ones."""
        trained = self.train(start, self.seen)
        if not len(self.held_out):
            return trained
        batch = np.concatenate([self.held_out, self.seen[:MOST_HELD_OUT]])
        losses, _ = self.loss(trained, self.sample.rows[self.held_out], batch)
        return trained._replace(losses=losses)

    def loss(
        self, candidate: Candidate, queries: Floats, numbers: Ints, counts: Floats | None = None
    ) -> tuple[Floats, Parameters]:
        """Call :func:`field_loss` on the rows with these numbers, the first being the queries."""
        shares = np.ones((len(queries), 1), np.float32)
        if candidate.gate:  # no share so small that it is a denormal number, which is slow
            shares = candidate.gate.shares(self.table[numbers[: len(queries)]])
            shares = shares.clip(1e-9).astype(np.float32)
        rows, labels, groups, importance = self.sample.take(numbers)
        counts = importance if counts is None else counts
        batch = Batch(candidate.extend(rows), labels, groups, counts)
        return field_loss(candidate.theta, shares, candidate.extend(queries), batch, self.tail)

    def train(self, start: Candidate, among: Ints, brief: bool = False) -> Candidate:
        """Descend on minibatches drawn from the rows numbered ``among``. The gate stays fixed.

        A ``brief`` run takes half the steps, and the progress bar does not count them.
        """
        n_steps = self.n_steps // 2 if brief else self.n_steps
        # A third of the rows even where all would fit: no row can then rely on one neighbour.
        size = min(max(len(self.table) // 3, SMALLEST_BATCH), LARGEST_BATCH, len(among))
        strength = float(self.regularization) * self.relatives / len(among)
        theta = Parameters(*(part.copy() for part in start.theta))
        moving = start._replace(theta=theta)
        adam = Adam(theta, beta1=0.8, beta2=0.95, pooled=True)  # low, for a run of tens of steps
        for t in range(n_steps):
            batch = self.rng.choice(among, size, replace=False)
            queries = self.sample.rows[batch[: max(FEWEST_QUERIES, size // 3)]]
            moved = queries[: len(queries) // 2]
            moved += start.jitter * self.rng.standard_normal(moved.shape, np.float32)
            losses, slopes = self.loss(moving, queries, batch)
            total = [a + strength * b for a, b in zip(slopes, penalty_gradient(theta), strict=True)]
            # The rates fall to zero over the second half of the run, which averages noise away.
            pace = min(1, 2 * (1 - t / n_steps))
            adam.step(total, [pace * rate for rate in RATES])
            if not brief:
                self.advance(f"loss={losses.mean():.3f}")
        return moving

    def split(self, start: Candidate, batch: Ints) -> Candidate | None:
        """Find regions for a global field, or return None as soon as no gate is worth its terms.

        Each of the heaviest features gets a metric of its own, in which it dominates. A gate is
        fitted to these, then the metrics are trained under the gate, and so on in turn.
        """
        theta = start.theta
        weights, log_scales = theta.feature_weights(), theta.unpack()[0][0]
        heaviest = np.argsort(-weights, kind="stable")[: int(self.n_regions)]
        own = heaviest[:, None] == np.arange(len(weights))
        raised = np.log(weights.max()) + OWN_FEATURE_GAIN - log_scales
        theta = theta._replace(
            offsets=theta.offsets + np.where(own, raised, -LOG_SHRINK),
            directions=theta.directions * np.exp(np.float32(-LOG_SHRINK / 2)),
        )
        found = self.regate(start._replace(theta=theta), batch)
        for _ in range(ROUNDS - 1):
            if found is not None:
                found = self.regate(self.train(found, self.seen, brief=True), batch)
        return found

    def regate(self, candidate: Candidate, batch: Ints) -> Candidate | None:
        """Fit a new gate to how well each region's metric predicts each row from the others."""
        theta, X = candidate.theta, self.table[batch]
        queries, _, _, importance = self.sample.take(batch)
        counts = np.ones(len(X)) if importance is None else importance
        shares = candidate.gate.shares(X).T if candidate.gate else np.ones((len(theta.offsets), 1))
        likelihoods = []
        # A region predicts from its own rows. The loss comes back multiplied by their weights.
        for offsets, weights in zip(theta.offsets, (shares + OUTSIDE_WEIGHT) * counts, strict=True):
            alone = candidate._replace(theta=theta._replace(offsets=offsets[None]), gate=None)
            losses = self.loss(alone, queries, batch, weights)[0]
            likelihoods.append(np.exp(-losses / weights))
        heaviest = np.argsort(-candidate.feature_weights(), kind="stable")
        columns = np.flatnonzero(self.used)[heaviest]
        found = fit_gate(X, np.array(likelihoods), counts / self.relatives, columns)
        if found is None:
            return None
        gate, kept = found
        return candidate._replace(theta=theta._replace(offsets=theta.offsets[kept]), gate=gate)
