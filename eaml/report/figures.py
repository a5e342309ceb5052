"""The report's two figures. Whatever holds a user's names is a table, which can show any script."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from eaml.plots import COLORS, METHOD_COLORS
from eaml.report.comparison import NAMES, Result
from eaml.report.explanation import Explanation

BACKING = {"facecolor": "white", "linewidth": 0, "pad": 0}
GAINS_CAPTION = (
    "Each learner's gain over plain k-NN. Small dots are single folds, and the bar is the "
    "plausible range of their mean. A gain counts only if its whole bar lies to the right of zero."
)
RADII_CAPTION = (
    "The share of held-out rows whose prediction provably survives every change of a given size, "
    "and the share that is right as well."
)


def plot_gains(result: Result) -> Figure:
    """Draw each learned metric's gain over plain k-NN: its folds, their mean and its interval."""
    figure, ax = plt.subplots(figsize=(7, 2.6), layout="constrained")
    gains = 100 * result.gains()
    for y, (method, (gain, low, high)) in enumerate(gains.iterrows()):
        color = METHOD_COLORS[method]
        folds = 100 * (result.scores[method] - result.scores["euclidean"])
        ax.plot(folds, y + np.linspace(0.15, 0.3, len(folds)), ".", color=color, alpha=0.45)
        ax.plot([low, high], [y, y], color=color, linewidth=3)
        ax.plot(gain, y, "o", color=color, markersize=9)
        ax.text(gain, y - 0.17, f"{gain:+.1f}", ha="center", color=color, bbox=BACKING)
    ax.axvline(0, color=METHOD_COLORS["euclidean"], linestyle="--", linewidth=1)
    ax.set_yticks(range(len(gains)), [NAMES[m].replace(" ", "\n") for m in gains.index])
    ax.set_xlabel(f"gain over plain k-NN\n(points of {result.measure})")
    ax.set_ylim(len(gains) - 0.5, -0.5)
    return figure


def plot_radii(explanation: Explanation) -> Figure:
    """Draw the share of held-out rows that is certified, and certified and right, by radius."""
    figure, ax = plt.subplots(figsize=(7, 2.9), layout="constrained")
    rows = explanation.held_out
    radius, right = rows["radius"].to_numpy(), (rows["label"] == rows["predicted"]).to_numpy()
    moves = np.linspace(0, 1.05 * radius[np.isfinite(radius)].max(initial=0.01), 400)
    firm = moves[:, None] < radius  # (moves, rows)
    for counted, color, label in (
        (firm, COLORS["grey"], "prediction cannot change"),
        (firm & right, METHOD_COLORS["gradient_eaml"], "cannot change, and is right"),
    ):
        ax.plot(moves, 100 * counted.mean(axis=1), color=color, label=label)
    ax.set(xlabel="change to a row (standard deviations)", ylabel="held-out rows (%)")
    ax.set(xlim=(0, moves[-1]), ylim=(0, 102))
    ax.legend()
    return figure
