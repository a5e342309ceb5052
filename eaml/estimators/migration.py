"""Let models that earlier releases pickled load with plain ``pickle`` or ``joblib``.

A pickle holds each class's module and name, and each object's attributes. The tables say how those
have changed. A change to either needs a row here, and no code in the class itself.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from eaml import neighbors
from eaml._support.scaling import no_limits, varying
from eaml.estimators.contrastive import ContrastiveEmbedding
from eaml.estimators.front import ParetoFront
from eaml.estimators.gradient_classifier import GradientEAMLClassifier
from eaml.estimators.voting import FieldRule, NeighborRule
from eaml.field import MetricField
from eaml.neighbors.index import Index, ManhattanIndex, NeighborIndex, TreeIndex
from eaml.objective import Objective

#: Where the classes of each old module are now.
MOVED = {
    "eaml.baseline": "eaml.estimators.baseline",
    "eaml.classifier": "eaml.estimators.classifier",
    "eaml.contrastive": "eaml.estimators.contrastive",
    "eaml.front": "eaml.estimators.front",
    "eaml.gradient_classifier": "eaml.estimators.gradient_classifier",
    "eaml.itml": "eaml.estimators.itml",
    "eaml.lmnn": "eaml.estimators.lmnn",
}

#: (class, old attribute, new attribute)
RENAMED: list[tuple[type, str, str]] = [
    (NeighborRule, "_index", "index_"),
    (NeighborRule, "_labels", "labels_"),
    (FieldRule, "_varies", "varies_"),
    (Index, "_lifted", "lifted"),
]


def _first_member(front: Any) -> Any:
    """A front kept a half-fitted model, and the rows and gate with which to finish it."""
    model, rows, gate = (vars(front).pop(name) for name in ("_model", "_rows", "_gate"))
    model.varies_ = varying(rows)
    return model._adopt(rows, gate, front.genomes[:1], np.column_stack(front.terms)[:1])


#: (class, an attribute that calls for the new one, the new attribute, how to work it out)
ADDED: list[tuple[type, str, str, Callable[[Any], Any]]] = [
    (FieldRule, "index_", "varies_", lambda model: varying(model.index_.rows)),
    (GradientEAMLClassifier, "index_", "_tail", lambda model: model.tail),
    (ParetoFront, "_model", "_fitted", _first_member),
    # Every row was kept and counted once, ties went by row order, and no cell was clipped.
    (NeighborRule, "max_neighbors", "class_weight", lambda model: None),
    (NeighborRule, "labels_", "_class_weights", lambda model: None),
    (NeighborRule, "labels_", "_groups", lambda model: None),
    (NeighborRule, "labels_", "_crowd", lambda model: 1),
    (NeighborRule, "labels_", "kept_rows_", lambda model: np.arange(len(model.labels_))),
    (NeighborRule, "labels_", "_stand_ins", lambda model: model.kept_rows_),
    (NeighborRule, "labels_", "_ties", lambda model: model.kept_rows_),
    (Index, "_order", "_rank", lambda index: np.arange(len(index.lifted))),
    (FieldRule, "mean_", "limits_", lambda model: no_limits(len(model.mean_))),
    (ContrastiveEmbedding, "mean_", "limits_", lambda model: no_limits(len(model.mean_))),
    # The contrastive loss was the only one.
    (ContrastiveEmbedding, "warp", "loss", lambda model: "contrastive"),
    (ContrastiveEmbedding, "warp", "margin", lambda model: 0.2),
    (ContrastiveEmbedding, "warp", "mining", lambda model: "semihard"),
    (ContrastiveEmbedding, "warp", "temperature", lambda model: 0.1),
    (ContrastiveEmbedding, "mean_", "_on_sphere", lambda model: False),
    (Objective, "_tiles", "_importance", lambda objective: None),
]


def _restore(stored: Any, state: dict[str, Any]) -> None:
    """Give an unpickled object its attributes, brought up to date."""
    attributes = vars(stored)
    attributes.update(state)
    for owner, old, new in RENAMED:
        if isinstance(stored, owner) and old in attributes:
            attributes[new] = attributes.pop(old)
    for owner, sign, new, derive in ADDED:
        if isinstance(stored, owner) and sign in attributes and new not in attributes:
            attributes[new] = derive(stored)


def install() -> None:
    """Make ``pickle`` follow the tables. It imports ``eaml``, and so runs this, before it looks."""
    sys.modules.update({old: import_module(new) for old, new in MOVED.items()})
    for owner in [row[0] for row in RENAMED + ADDED]:
        owner.__setstate__ = _restore  # type: ignore[attr-defined]
    for kind in (ManhattanIndex, NeighborIndex, TreeIndex):  # their module is a package now
        setattr(neighbors, kind.__name__, kind)
    # An index holds a method of its field, which is pickled by name.
    MetricField._weights_at = MetricField.weights_at  # type: ignore[attr-defined]
