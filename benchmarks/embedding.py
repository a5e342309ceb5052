"""Losses, scores and training beside pytorch-metric-learning 2.9.0.

PyTorch is large, so the peer runs in an environment of its own:

    python -m venv peer
    peer/bin/pip install torch==2.13.0 pytorch-metric-learning==2.9.0
    python -m benchmarks.embedding --python peer/bin/python

"agree" gives both sides the same inputs, and fails if their answers differ. It also runs chapter
22's PyTorch listing beside the chapter's NumPy. "race" trains one network on six of Omniglot's
alphabets, from the same weights and with the same distortions, batch shape and learning rates, and
scores it on the other two. Our time is the whole of ``fit``, on one thread. The peer's is its loop
alone, after a warm-up, on one thread or all, whichever is faster.
"""

import argparse
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import chapter
from benchmarks.timing import duration, print_table
from eaml import ContrastiveEmbedding, losses, network, retrieval_scores, springs
from eaml._support.arrays import Floats, Ints
from eaml.datasets import load
from eaml.estimators.batches import pixel_maps

#: The largest differences that rounding explains. The peer takes its means of scores in float32,
#: and the listing trains in float32, where each step magnifies the rounding of the last.
LOSS_TOLERANCE, SCORE_TOLERANCE, LISTING_TOLERANCE = 1e-6, 1e-6, 5e-3

Peer = Callable[..., Any]
LOSSES: dict[str, Callable[..., tuple[float, Floats]]] = {
    "contrastive": lambda E, labels: springs.marked_pairs(E, *losses.pair_tables(labels)),
    "triplet": partial(losses.triplet_loss, margin=0.2, mining="semihard"),
    "triplet, all": partial(losses.triplet_loss, margin=0.2, mining="all"),
    "triplet, hardest": partial(losses.triplet_loss, margin=0.2, mining="hardest"),
    "infonce": partial(losses.infonce_loss, temperature=0.1),
}


def ask(python: str, task: str, **given: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "task.pickle"
        path.write_bytes(pickle.dumps(given))
        script = Path(__file__).with_name("embedding_peer.py")
        subprocess.run([python, script, task, path], check=True)
        return pickle.loads(path.read_bytes())


def clusters(labels: Ints, d: int, rng: np.random.Generator) -> Floats:
    """Draw classes that overlap, about 1 apart, so that some pairs cost nothing and some do."""
    centres = rng.normal(size=(labels.max() + 1, d))
    return (centres[labels] + rng.normal(size=(len(labels), d))) / np.sqrt(4 * d)


def loss_cases(book: dict[str, Any], rng: np.random.Generator) -> Iterator[tuple[Any, Any]]:
    """Yield the peer's input for a loss, with our value and gradient."""
    pairs = np.tile(np.arange(64), 2)
    # Pairs; fours; uneven classes, of which some have one row; and only two classes.
    for labels in (pairs, pairs // 2, rng.integers(40, size=100), pairs % 2):
        E = clusters(labels, 16, rng)
        for name, loss in LOSSES.items():
            yield (name, E, labels), loss(E, labels)

    E, arcface = clusters(pairs, 64, rng), book["Proxies"](100, temperature=0.1, margin=0.2)
    for name, loss, proxies in [
        ("chapter's InfoNCE", book["infonce"], None),
        ("chapter's unsquared", partial(book["unsquared"], margin=1.4), None),
        ("chapter's ArcFace", arcface, arcface.W.copy()),
    ]:
        value, slope = loss(book["unit"](E), pairs)
        yield (name, E, pairs, proxies), (value, book["through_unit"](slope, E))


def chapter_steps(book: dict[str, Any], rng: np.random.Generator) -> tuple[Any, list[float]]:
    """Take ten of the chapter's steps. Return the peer's input for the same, and our losses."""
    f = book["Encoder"]([196, 256, 64], rng)
    weights, batches, curve = [array.copy() for array in f.weights], [], []
    for _ in range(10):
        pictures, labels = book["two_drawings"](book["known"], rng)
        batches.append(book["view"](pictures, book["MILD"], rng))
        value, slope = book["infonce"](f(batches[-1]), labels)
        f.learn(slope, 0.01)
        curve.append(value)
    return (chapter.listing(), weights, batches), curve


def differences(peer: Peer) -> Iterator[tuple[str, float, float]]:
    """Yield what was compared, the difference relative to its largest entry, and the tolerance."""

    def gap(ours: Any, theirs: Any) -> float:
        return float(np.abs(np.subtract(ours, theirs)).max() / np.abs(theirs).max())

    book, rng = chapter.definitions(), np.random.default_rng(0)
    cases, answers = zip(*loss_cases(book, rng), strict=True)
    labellings = [np.arange(1000) // 20, rng.integers(300, size=1000), np.arange(1000) % 2]
    tables = [(clusters(labels, 16, rng), labels) for labels in labellings]
    listing, curve = chapter_steps(book, rng)
    values, scores, their_curve = peer("agree", cases=cases, tables=tables, listing=listing)

    gaps: dict[str, list[float]] = {}
    for (name, *_), ours, theirs in zip(cases, answers, values, strict=True):
        gaps.setdefault(name, []).extend(map(gap, ours, theirs))
    for name, found in gaps.items():
        yield f"{name}: value and gradient", float(np.max(found)), LOSS_TOLERANCE
    our_scores = [list(retrieval_scores(*table).values()) for table in tables]
    yield "retrieval_scores", gap(our_scores, scores), SCORE_TOLERANCE
    yield "chapter's listing: ten steps' losses", gap(curve, their_curve), LISTING_TOLERANCE


def race(peer: Peer, n_steps: int, n_seeds: int) -> Iterator[list[str]]:
    data, names = load("omniglot"), ["infonce", "triplet"]
    held_out = np.isin(data.alphabet, np.unique(data.alphabet)[:2])
    X, y, X_new = data.data[~held_out], data.target[~held_out], data.data[held_out]
    Z, unseen = (((rows - X.mean()) / X.std()).astype(np.float32) for rows in (X, X_new))
    settings: dict[str, Any] = {"hidden_layer_sizes": (512,), "image_shape": data.image_shape}
    settings |= {"n_steps": n_steps, "batch_size": 128, "learning_rate": 0.001}
    settings |= {"shift": 0.05, "warp": 0.2, "temperature": 0.1, "margin": 0.2}

    def map_at_r(E: Floats) -> float:
        return 100 * retrieval_scores(E, data.target[held_out])["map_at_r"]

    runs: dict[str, list[Any]] = {name: [] for name in names}
    for seed in range(n_seeds):
        rng = np.random.default_rng(seed)  # drawn from in the order that fit draws
        maps = pixel_maps(data.image_shape, settings["shift"], settings["warp"], rng)
        weights = network.initial_parameters([784, 512, 128], rng, small_layer=0)
        given = {"Z": Z, "unseen": unseen, "maps": maps.astype(np.int64), "weights": weights}
        results = peer("race", names=names, n_steps=n_steps, seed=seed, **given)
        for name, (*theirs, E) in zip(names, results, strict=True):
            model = ContrastiveEmbedding(128, loss=name, random_state=seed, **settings)
            wall, processor = time.perf_counter(), time.process_time()
            model.fit(X, y)
            ours = time.perf_counter() - wall, time.process_time() - processor
            runs[name].append([[*ours, map_at_r(model.transform(X_new))], [*theirs, map_at_r(E)]])
    for name, rows in runs.items():
        walls, processors, scores = np.transpose(rows)  # each by side and by seed
        for clock, times in [("wall time", walls), ("processor time", processors)]:
            best = times.min(axis=1)
            yield [name, clock, *map(duration, best), f"{best[0] / best[1]:.2f}"]
        by_seed = [", ".join(f"{score:.1f}" for score in side) for side in scores]
        yield [name, "MAP@R by seed", *by_seed, f"{scores[0].mean() / scores[1].mean():.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--python", required=True, help="an interpreter that has the peer")
    parser.add_argument("--only", choices=["agree", "race"])
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="the peer's most")
    options = parser.parse_args()
    probe = [options.python, "-c", "import pytorch_metric_learning"]
    if not shutil.which(options.python) or subprocess.call(probe):
        parser.error(f"{options.python} cannot run the peer. --help shows how to install it.")
    peer = partial(ask, options.python)
    if options.only != "race":
        found = list(differences(peer))
        rows = [[what, f"{gap:.0e}", f"{allowed:.0e}"] for what, gap, allowed in found]
        print_table(["Compared", "Relative difference", "Allowed"], rows)
        if not all(gap <= allowed for _, gap, allowed in found):
            sys.exit("The two sides disagree.")
    if options.only != "agree":
        results = race(partial(peer, max_threads=options.threads), options.steps, options.seeds)
        print_table(["Loss", "Measure", "eaml", "Peer", "Ratio"], results)


if __name__ == "__main__":
    main()
