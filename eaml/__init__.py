"""Metric learning for nearest neighbours, and the code under the book that teaches it."""

from importlib import import_module
from types import ModuleType

from eaml.axioms import check_axioms
from eaml.estimators import migration
from eaml.estimators.baseline import NeighborsClassifier
from eaml.estimators.classifier import EAMLClassifier
from eaml.estimators.contrastive import ContrastiveEmbedding
from eaml.estimators.front import ParetoFront
from eaml.estimators.gradient_classifier import GradientEAMLClassifier
from eaml.estimators.itml import ITML
from eaml.estimators.kernel_classifier import KernelEAMLClassifier
from eaml.estimators.lmnn import LMNN
from eaml.field import MetricField
from eaml.gate import AnchorGate, LinearGate, QuadraticGate
from eaml.neighbors.retrieval import retrieval_scores
from eaml.objective import Objective

__version__ = "0.2.1"
__all__ = [
    "ITML",
    "LMNN",
    "AnchorGate",
    "ContrastiveEmbedding",
    "EAMLClassifier",
    "GradientEAMLClassifier",
    "KernelEAMLClassifier",
    "LinearGate",
    "MetricField",
    "NeighborsClassifier",
    "Objective",
    "ParetoFront",
    "QuadraticGate",
    "check_axioms",
    "retrieval_scores",
]

migration.install()


def __getattr__(name: str) -> ModuleType:
    """Load a subpackage on first use, so that fitting a model does not wait for Matplotlib."""
    if name in ("benchmark", "datasets", "plots", "report", "theory"):
        return import_module(f"eaml.{name}")
    raise AttributeError(f"module 'eaml' has no attribute {name!r}")
