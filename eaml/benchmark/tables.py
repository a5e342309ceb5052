"""From rows, one per fold, to summaries, and to the counterparts of the paper's tables."""

import pandas as pd

from eaml._support.inputs import check_choice, check_number
from eaml.benchmark.fold import noisy_column
from eaml.benchmark.protocol import ABLATIONS, METHODS
from eaml.benchmark.statistics import corrected_ttest, mean_ranks, wilcoxon_holm
from eaml.benchmark.stored import load_results


def mean_scores(rows: pd.DataFrame, column: str = "accuracy") -> pd.DataFrame:
    """Average a column over the folds: one row per dataset, one column per method.

    A failed fold makes its cell NaN. Six decimals are kept, so that equal means tie.

    >>> from eaml.benchmark import load_results, mean_scores
    >>> mean_scores(load_results("ablations")).shape
    (11, 6)
    """
    cells = rows.groupby(["dataset", "method"])[column]
    means = cells.mean().where(cells.count() == cells.size()).unstack().round(6)
    return means.loc[rows["dataset"].unique(), rows["method"].unique()]


def compare(
    rows: pd.DataFrame, method: str, baseline: str, column: str = "accuracy"
) -> pd.DataFrame:
    """Run :func:`corrected_ttest` on each dataset's cross-validated scores of two methods.

    Returns one row per dataset, with the fields of :class:`Comparison` as columns.

    >>> from eaml.benchmark import compare, load_results
    >>> bool(compare(load_results(), "eaml", "euclidean").loc["glass", "difference"] > 0)
    True
    """
    check_choice("method", method, list(rows["method"].unique()))
    check_choice("baseline", baseline, list(rows["method"].unique()))
    both = rows[rows["method"].isin([method, baseline])]
    results = {}
    for dataset, part in both.groupby("dataset", sort=False):
        scores = part.pivot(index=["seed", "repeat", "fold"], columns="method", values=column)
        if len(part) != len(scores) * len({method, baseline}):
            raise ValueError(
                f"On {dataset!r}, {method!r} and {baseline!r} were not run on the same splits. Run "
                "both with the same seed and n_repeats, or leave that dataset's rows out."
            )
        ratio = float(part["n_test"].sum() / part["n_train"].sum())
        results[dataset] = corrected_ttest(scores[method], scores[baseline], ratio)
    return pd.DataFrame(results.values(), index=pd.Index(results, name="dataset"))


def search_curves(rows: pd.DataFrame) -> pd.DataFrame:
    """Unpack the column ``curve``: J/J(0), with one row per search and a column per generation.

    A search that stopped early keeps its last value.

    >>> from eaml.benchmark import load_results, search_curves
    >>> search_curves(load_results("ablations")).shape
    (330, 41)
    """
    if "curve" not in rows:
        raise ValueError("rows has no column 'curve': give rows of EAML from run_folds, not run.")
    return rows["curve"].dropna().str.split(expand=True).astype(float).ffill(axis=1)


def make_table(table: int, rows: pd.DataFrame | None = None) -> pd.DataFrame:
    """Compute one of the paper's Tables 2 to 7, in the layout of :func:`load_published`.

    ``rows`` come from the controlled study for Table 2, the ablations for Table 7, and the folds
    otherwise. By default they are the stored rows of the paper's methods.

    >>> from eaml.benchmark import make_table
    >>> make_table(4).columns[:3].tolist()
    ['wins', 'ties', 'losses']
    """
    check_number("table", table, 2, 7, whole=True)
    experiment = {2: "controlled", 7: "ablations"}.get(table, "folds")
    if rows is None:
        rows = load_results(experiment)
        rows = rows[rows["method"].isin([*METHODS, *ABLATIONS])]
    layouts = {2: _controlled, 3: _accuracy, 4: _pairwise, 5: _noise, 6: _cost, 7: _ablations}
    try:
        return layouts[table](rows)
    except KeyError as error:
        raise ValueError(
            f"Table {table} needs rows from run_{experiment}; these lack {error}."
        ) from None


def _controlled(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(dataset=rows["nuisance"])
    table = 100 * mean_scores(rows)
    if {"eaml", "ga_global"} <= set(table):
        scores = rows.pivot(index=["nuisance", "repeat"], columns="method", values="accuracy")
        pairs = (scores.loc[q, ["eaml", "ga_global"]] for q in table.index)
        table["wilcoxon_p"] = [wilcoxon_holm(pair, "eaml")["wilcoxon_p"].item() for pair in pairs]
    if "eaml" in table:
        for column in ("left_w1", "left_w2", "right_w1", "right_w2"):
            table[column] = mean_scores(rows, column)["eaml"]
    return table.rename_axis(index="nuisance", columns=None)


def _accuracy(rows: pd.DataFrame) -> pd.DataFrame:
    cells = rows.groupby(["dataset", "method"], sort=False)["accuracy"]
    table = cells.agg(accuracy="mean", sd="std").where(cells.count() == cells.size(), axis=0)
    return (100 * table).reset_index()


def _pairwise(rows: pd.DataFrame) -> pd.DataFrame:
    table = wilcoxon_holm(mean_scores(rows), "eaml").rename_axis("baseline")
    tests = [compare(rows, "eaml", baseline) for baseline in table.index]
    table["significantly_better"] = [(test["low"] > 0).sum() for test in tests]
    table["significantly_worse"] = [(test["high"] < 0).sum() for test in tests]
    return table


def _noise(rows: pd.DataFrame) -> pd.DataFrame:
    lines = {}
    for sigma in (0, 0.25, 0.5):
        scores = mean_scores(rows, noisy_column(sigma) if sigma else "accuracy")
        lines[noisy_column(sigma)] = 100 * scores.mean()
        lines[f"rank_sigma_{sigma}"] = mean_ranks(scores)
    lines["drop_sigma_0.5"] = lines["accuracy_sigma_0"] - lines["accuracy_sigma_0.5"]
    return pd.DataFrame(lines).T.rename_axis(index="quantity", columns=None)


def _cost(rows: pd.DataFrame) -> pd.DataFrame:
    f1, methods = mean_scores(rows, "macro_f1"), rows.groupby("method", sort=False)
    seconds = mean_scores(rows, "fit_seconds")
    lines = {
        "macro_f1": 100 * f1.mean(),
        "macro_f1_rank": mean_ranks(f1),
        "median_fit_seconds": methods["fit_seconds"].median(),
        "fashion_mnist_fit_seconds": seconds.reindex(["fashion_mnist"]).iloc[0],
        "median_k": methods["k"].median(),
    }
    return pd.DataFrame(lines).T.rename_axis(index="quantity", columns=None)


def _ablations(rows: pd.DataFrame) -> pd.DataFrame:
    scores = mean_scores(rows)
    terms = ("objective_ratio", "classification_term", "robustness_term")
    columns = {
        "accuracy": 100 * scores.mean(),
        "rank": mean_ranks(scores),
        "accuracy_sigma_0.5": 100 * mean_scores(rows, "accuracy_sigma_0.5").mean(),
        **{term: mean_scores(rows, term).mean() for term in terms},
        "median_fit_seconds": rows.groupby("method", sort=False)["fit_seconds"].median(),
    }
    return pd.DataFrame(columns).rename_axis("variant")
