"""The datasets that load by name. Their credits are in ``eaml/data/SOURCES.md``."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.utils import Bunch

from eaml._support.arrays import Bools, Floats
from eaml._support.inputs import check_choice

DATA = Path(__file__).parent.parent / "data"
FROM_SCIKIT_LEARN = ("iris", "wine", "breast_cancer", "digits")
TABLES = ("sonar", "ionosphere", "glass", "seeds", "banknote", "haberman", "ecoli")
ARCHIVES = ("fashion_mnist", "mnist", "omniglot", "banking77")
CLOTHES = [
    *["T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"],
    *["Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"],
]
PIMA_FEATURES = [
    *["pregnancies", "plasma_glucose", "diastolic_blood_pressure", "triceps_skinfold_thickness"],
    *["serum_insulin", "body_mass_index", "diabetes_pedigree_function", "age"],
]
#: Omniglot is shrunk to the side of an MNIST picture.
SIDE = 28

#: The names that :func:`load` accepts.
NAMES = (*FROM_SCIKIT_LEARN, *TABLES, *ARCHIVES, "pima")


def load(name: str, return_X_y: bool = False) -> Any:
    """Load a dataset by name. All but Pima ship with the package and work offline.

    Parameters
    ----------
    name : str
        "iris", "wine", "breast_cancer", "digits", "sonar", "ionosphere", "glass", "seeds",
        "banknote", "haberman", "ecoli", "fashion_mnist", "mnist", "omniglot", "banking77" or
        "pima". Pima has no known licence: it is read from ``pima.csv`` in the folder named by the
        environment variable ``EAML_DATA`` if it is there, and otherwise downloaded from OpenML.
    return_X_y : bool, default=False
        Return ``(data, target)`` alone.

    Returns
    -------
    Bunch
        ``data``, float64 of shape (n, d), in the source's units (pixels from 0 to 255 for the two
        MNISTs and Omniglot); ``target``, class numbers; ``feature_names``; and ``target_names``,
        the name of each class number. The sets of pictures also have ``image_shape``. MNIST comes
        in one fixed shuffled order, so any slice of it holds all the digits.

        Omniglot is sorted by character. It also has each row's ``alphabet`` and ``drawer``, its
        ``originals`` as 105×105 booleans, and 20 one-shot ``runs`` on other alphabets. In run r,
        ``runs.queries[r, i]`` shows the same character as ``runs.gallery[r, runs.answers[r, i]]``.
        Those are rows like ``data``, made from ``runs.query_originals`` and
        ``runs.gallery_originals``.

        Banking77 holds questions to a bank, and its classes are their intents. ``data`` has the
        embeddings, of unit length, that ``all-MiniLM-L6-v2`` gives their ``texts``. ``is_test``
        marks the official test set, 40 of each intent. The other rows are 35 of each from the
        official training set.

    Examples
    --------
    >>> from eaml.datasets import load
    >>> glass = load("glass")
    >>> glass.data.shape, glass.feature_names[:2]
    ((214, 9), ['refractive_index', 'sodium'])
    """
    check_choice("name", name, NAMES)
    if name in FROM_SCIKIT_LEARN:
        source = getattr(datasets, f"load_{name}")()
        bunch = _bunch(source.get("images", source.data), source.target, source.feature_names)
        bunch.target_names = source.target_names.astype(str)
    elif name in (*TABLES, "pima"):
        table = _pima() if name == "pima" else pd.read_csv(DATA / f"{name}.csv")
        bunch = _bunch(table.iloc[:, :-1], table.iloc[:, -1].to_numpy(str), table.columns[:-1])
    else:
        bunch = _archive(name)
    return (bunch.data, bunch.target) if return_X_y else bunch


def _bunch(data: Any, labels: Any, feature_names: Any = ()) -> Bunch:
    """Number the classes in sorted order, and make each picture a row of pixels."""
    names, target = np.unique(labels, return_inverse=True)
    rows = np.array(data, dtype=np.float64, order="C").reshape(len(data), -1)
    bunch = Bunch(data=rows, target=target, target_names=names.astype(str))
    if data.ndim == 3:
        bunch.image_shape = data.shape[1:]
        feature_names = [f"pixel_{row}_{column}" for row, column in np.ndindex(data.shape[1:])]
    bunch.feature_names = [str(name) for name in feature_names]
    return bunch


def _archive(name: str) -> Bunch:
    with np.load(DATA / f"{name}.npz") as file:
        source = Bunch(**file)
    if name == "omniglot":
        return _omniglot(source)
    if name == "banking77":
        rows = source.vectors / np.linalg.norm(source.vectors, axis=1, keepdims=True)
        bunch = _bunch(rows, source.intents, [f"embedding_{j}" for j in range(rows.shape[1])])
        return Bunch(**bunch, texts=source.texts.astype(object), is_test=source.is_test)
    if name == "mnist":
        # The file is sorted by digit. RandomState's stream, unlike Generator's, never changes.
        order = np.random.RandomState(0).permutation(len(source.labels))
        return _bunch(source.images[order], source.labels[order])
    bunch = _bunch(source.images, source.labels)
    bunch.target_names = np.array(CLOTHES)
    return bunch


def _omniglot(source: Bunch) -> Bunch:
    bunch = _bunch(_shrink(source.images), source.character)
    bunch.update(alphabet=source.alphabet, drawer=source.drawer, originals=source.images)
    as_rows = (*source.run_answers.shape, SIDE * SIDE)
    bunch.runs = Bunch(
        gallery=_shrink(source.run_gallery).reshape(as_rows),
        queries=_shrink(source.run_queries).reshape(as_rows),
        answers=source.run_answers,
        gallery_originals=source.run_gallery,
        query_originals=source.run_queries,
    )
    return bunch


def _shrink(pictures: Bools) -> Floats:
    """Give each of SIDE × SIDE pixels the share of its area that is inked, from 0 to 255."""
    side = pictures.shape[-1]
    # Cut a line into side·SIDE equal pieces, and count those that new pixel i shares with old j.
    overlap = np.eye(SIDE, dtype=np.float32).repeat(side, axis=1).reshape(SIDE, side, SIDE).sum(2)
    inked = overlap @ pictures @ overlap.T
    return np.round(inked.astype(np.float64) * 255 / side**2)


def _pima() -> pd.DataFrame:
    folder = os.environ.get("EAML_DATA")
    if folder and (path := Path(folder).expanduser() / "pima.csv").is_file():
        table = pd.read_csv(path)
        if table.shape != (768, 9) or table.isna().any(axis=None):
            raise ValueError(
                f"{path} has {len(table)} rows and {table.shape[1]} columns, with "
                f"{table.isna().sum().sum()} empty cells. Pima is a header and 768 full rows of "
                "eight comma-separated features and the class."
            )
    else:
        try:
            table = datasets.fetch_openml(data_id=37, as_frame=True, n_retries=1).frame
        except (OSError, ValueError) as error:
            raise OSError(
                "Pima has no known licence, so it is not shipped, and downloading it from OpenML "
                f"failed ({error}). Save it as pima.csv (a header, then eight features and the "
                "class in each row), and set the environment variable EAML_DATA to its folder."
            ) from error
    return table.set_axis([*PIMA_FEATURES, "label"], axis=1)
