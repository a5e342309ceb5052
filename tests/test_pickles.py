"""Models that an earlier release pickled still load, and still give the answers they gave.

The files in ``pickles/`` were written by running this file as a script under their release.
Never write one again: add another when an estimator gains state.
"""

import lzma
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import eaml

FOLDER = Path(__file__).with_name("pickles")
FILES = sorted(FOLDER.glob("*.xz"))
METHODS = ["predict_proba", "kneighbors", "certified_radius", "transform", "metric_at"]


def answers(model, X):
    model = model[0] if isinstance(model, eaml.ParetoFront) else model
    if isinstance(model, eaml.Objective):
        return {"terms": model.terms(np.full(model.n_genes, 0.1))}
    return {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}


def write():
    X, y = eaml.datasets.make_regions(2005, random_state=0)
    genetic = eaml.EAMLClassifier(max_generations=2, random_state=0)
    models = {"front": eaml.ParetoFront(X[:40], y[:40], genetic)}
    for model in [
        *map(eaml.NeighborsClassifier, ["euclidean", "manhattan", "mahalanobis"]),
        genetic,
        eaml.GradientEAMLClassifier(random_state=0),
        eaml.LMNN(),
        eaml.ITML(random_state=0),
        eaml.ContrastiveEmbedding(hidden_layer_sizes=[4], n_steps=5, random_state=0),
        eaml.ContrastiveEmbedding(4, loss="infonce", hidden_layer_sizes=(), random_state=0),
        eaml.KernelEAMLClassifier(class_weight="balanced", random_state=0),
    ]:
        models[repr(model)] = model.fit(X[:40], y[:40])
    disc = np.where(np.hypot(X[:, 0], X[:, 1]) < 0.8, X[:, 2], X[:, 0])[:800] > 0
    models["curved gate"] = eaml.GradientEAMLClassifier(random_state=0).fit(X[:800], disc)
    models["landmarks and vote"] = eaml.KernelEAMLClassifier(n_landmarks=8, random_state=0)
    models["landmarks and vote"].fit(X[:500], y[:500])
    models["k-d tree"] = eaml.NeighborsClassifier().fit(np.round(X[:2000], 1), y[:2000])
    models["field"] = genetic.field_
    models["objective"] = eaml.Objective(X[:40], y[:40], genetic.field_.gate)
    stored = {name: (model, X[2000:], answers(model, X[2000:])) for name, model in models.items()}
    with lzma.open(FOLDER / f"{eaml.__version__}.pickle.xz", "xb") as file:
        pickle.dump(stored, file, protocol=4)
    joblib.dump(stored, FOLDER / f"{eaml.__version__}.joblib.xz")


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_stored_models_answer_as_they_did(file):
    stored = joblib.load(file)
    for models in stored, pickle.loads(pickle.dumps(stored)):
        for name, (model, X, before) in models.items():
            now = answers(model, X)
            assert before and before.keys() <= now.keys()
            for method, expected in before.items():
                assert_allclose(now[method], expected, rtol=1e-6, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_a_stored_model_has_the_attributes_of_a_new_one(file):
    for model, X, _ in joblib.load(file).values():
        if hasattr(model, "fit"):
            assert vars(model).keys() == vars(clone(model).fit(X, [0, 1, 0, 1, 0])).keys()


@pytest.mark.slow
@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_a_fresh_interpreter_needs_no_import_of_eaml(file):
    library = file.suffixes[-2][1:]
    program = f"""import lzma, sys, {library}
stored = {library}.load(lzma.open(sys.argv[1]))
model, X, before = stored["EAMLClassifier(max_generations=2, random_state=0)"]
assert abs(model.predict_proba(X) - before["predict_proba"]).max() < 1e-9"""
    subprocess.run([sys.executable, "-c", program, file], check=True)


if __name__ == "__main__":
    write()
