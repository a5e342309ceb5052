"""What a network is shown in training: batches balanced among classes, and distorted pictures."""

from collections.abc import Iterator, Sequence

import numpy as np

from eaml._support.arrays import Ints
from eaml._support.threads import BLOCK


def balanced_batches(labels: Ints, size: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Draw batches with equally many rows of as many classes as fit, or all that a class has."""
    counts = np.bincount(labels)
    starts, taken = np.cumsum(counts) - counts, np.maximum(counts, 2)  # a lone row comes twice
    n_classes = min(len(counts), size // 2)
    turns = np.arange(size // n_classes)
    while True:
        # For about one pass through the rows, each class stands in a ring, in a random order.
        rings = np.lexsort((rng.random(len(labels)), labels))
        for _ in range(1 + len(labels) // size):
            drawn = rng.choice(len(counts), (n_classes, 1), replace=False)
            places = starts[drawn] + (rng.integers(counts[drawn]) + turns) % counts[drawn]
            yield rings[places[turns < taken[drawn]]]


def pixel_maps(shape: Sequence[int], shift: float, warp: float, rng: np.random.Generator) -> Ints:
    """Draw affine distortions. ``picture[maps[i]]`` applies one, repeating the picture's edge."""
    height, width, channels = (*shape, 1)[:3]
    count = max(32, min(1000, 4 * BLOCK // (height * width * channels)))
    sides = np.array([[height], [width]])
    centre = (sides - 1) / 2
    matrices = np.eye(2) + rng.uniform(-warp, warp, (count, 2, 2))
    offsets = centre + sides * rng.uniform(-shift, shift, (count, 2, 1))
    source = matrices @ (np.indices((height, width)).reshape(2, -1) - centre) + offsets
    row, column = np.rint(source).clip(0, sides - 1).astype(np.intp).transpose(1, 0, 2)
    return ((row * width + column)[..., None] * channels + np.arange(channels)).reshape(count, -1)
