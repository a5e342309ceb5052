"""Rows on disk: our results and the paper's tables, as plain CSV files."""

import os
import platform
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from eaml import __version__
from eaml._support.inputs import check_choice, check_number
from eaml.benchmark.cache import write_whole
from eaml.benchmark.experiments import BORDERS
from eaml.benchmark.protocol import ABLATIONS, DATASETS, EXTRA_METHODS, METHODS
from eaml.datasets.bundled import DATA

EXPERIMENTS = ("controlled", "borders", "ablations", "folds")
_NAMES = (*DATASETS, *BORDERS, *METHODS, *EXTRA_METHODS, *ABLATIONS)
_ORDER = {name: i for i, name in enumerate(_NAMES)}


def load_results(name: str = "folds", folder: str | Path | None = None) -> pd.DataFrame:
    """Read the rows of "folds", "ablations", "controlled" or "borders", or their "environment".

    By default they are the rows that ship with the package.

    >>> from eaml.benchmark import load_results
    >>> load_results("ablations")["method"].nunique()
    6
    """
    check_choice("name", name, [*EXPERIMENTS, "environment"])
    path = Path(DATA / "results" if folder is None else folder).expanduser() / f"{name}.csv"
    text = dict.fromkeys(["dataset", "method", "warning", "error", "curve"], str)
    return pd.read_csv(path, dtype=text, keep_default_na=False, na_values=[""])


def load_published(table: int) -> pd.DataFrame:
    """Read one of the paper's Tables 2 to 7. Accuracies are percentages, as printed there.

    Table 3 comes with one row per dataset and method; the others are indexed by their first
    column.

    >>> from eaml.benchmark import load_published
    >>> float(load_published(5).loc["accuracy_sigma_0", "eaml"])
    87.72
    """
    check_number("table", table, 2, 7, whole=True)
    (path,) = (DATA / "published").glob(f"table{table}_*.csv")
    return pd.read_csv(path, index_col=None if table == 3 else 0)


def save_results(rows: pd.DataFrame, name: str, folder: str | Path) -> None:
    """Write rows to ``folder/name.csv``, and the versions and hardware to ``environment.csv``.

    Earlier rows of the same dataset and method are all replaced; other rows stay as they are.
    """
    check_choice("name", name, EXPERIMENTS)
    folder = Path(folder).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    rows = rows.assign(dataset=rows["dataset"].map(str), method=rows["method"].map(str))  # as read
    merged = _merge(rows, name, folder, ["dataset", "method"])
    if merged["seed"].nunique() > 1:
        raise ValueError(
            f"{folder / name}.csv would mix the seeds {sorted(set(merged['seed']))}, whose splits "
            "cannot be compared pair by pair. Use one folder for each seed."
        )
    cells = rows[["dataset", "method"]].drop_duplicates().assign(experiment=name, **_environment())
    environment = _merge(cells, "environment", folder, ["experiment", "dataset", "method"])
    for stem, table in {name: merged, "environment": environment}.items():
        text = table.to_csv(index=False, float_format="%.8g", lineterminator="\n")
        write_whole(folder / f"{stem}.csv", text)


def _merge(new: pd.DataFrame, name: str, folder: Path, keys: list[str]) -> pd.DataFrame:
    if (folder / f"{name}.csv").exists():
        old = load_results(name, folder)
        replaced = pd.MultiIndex.from_frame(old[keys]).isin(pd.MultiIndex.from_frame(new[keys]))
        columns = list(dict.fromkeys([*old.columns, *new.columns]))
        records = old[~replaced].to_dict("records") + new.to_dict("records")
        new = pd.DataFrame(records, columns=columns)

    def position(column: pd.Series) -> pd.Series:  # the paper's order, then the alphabet's
        return column.map(lambda value: (_ORDER.get(value, len(_ORDER)), value))

    wanted = ["experiment", "nuisance", "dataset", "method", "repeat", "fold"]
    return new.sort_values([column for column in wanted if column in new], key=position)


def _environment() -> dict[str, object]:
    return {
        "python": platform.python_version(),
        "eaml": __version__,
        **{name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
        "system": f"{platform.system()} {platform.machine()}",
        "processor": platform.processor(),
        "cores": os.cpu_count(),
    }
