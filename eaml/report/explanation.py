"""Look inside one learned metric: its weights, the neighbours that it picks, and its radii."""

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from eaml._support.arrays import Bools, Floats
from eaml._support.inputs import check_number
from eaml._support.scaling import fit_limits
from eaml.datasets.spelling import quoted, tidy
from eaml.report.comparison import Result
from eaml.report.page import Block, grid, paragraph
from eaml.report.words import best_neighbour_rule

MOST_COLUMNS_SHOWN = 12
MOST_CLASSES_ACROSS = 6
SHUFFLES = 10


class Explanation:
    """Gradient EAML, fitted without one fold of a comparison and examined on that fold.

    Parameters
    ----------
    result : Result
    row : int, optional
        The file's number of the row to explain, which is held out with its group. By default the
        first row of the first fold.

    Attributes
    ----------
    model : Pipeline
    row : int
    shares : DataFrame
        Each column's share of the weight (the diagonal of the metric) in each region of the gate,
        averaged over the training rows there. A column's indicators count together.
    held_out : DataFrame
        Each row of the fold: its ``label``, the ``predicted`` one, and the certified ``radius``.
    """

    def __init__(self, result: Result, row: int | None = None) -> None:
        table, folds = result.table, result.splits[0]
        if row is not None:
            check_number("row", row, 1, whole=True)
            if row not in table.data.index:
                raise ValueError(
                    f"Row {row} of the file is not a labelled row. Those run from "
                    f"{table.data.index[0]} to {table.data.index[-1]}, counting the header."
                )
        split = next((fold for fold in folds if row in result.rows[fold[1]]), folds[0])
        train, test = (result.rows[part] for part in split)
        self.row = int(test[0]) if row is None else row
        if table.groups is not None:  # for a row outside the sample
            train = train[table.groups[train] != table.groups[self.row]]
        elif self.row not in result.distinct:  # its original would give it away
            keys = pd.util.hash_pandas_object(table.data, index=False)
            train = train[keys[train] != keys[self.row]]
        test = test.union([self.row])
        self._result, self._train = result, train
        self.model = result.fit("gradient_eaml", train)
        encoder, rule = self.model
        queries = encoder.transform(table.data.loc[test])
        self.held_out = table.target[test].to_frame("label")
        self.held_out["predicted"] = rule.predict(queries)
        self.held_out["radius"] = rule.certified_radius(queries)

        rows = encoder.transform(table.data.loc[train])
        weights = self._by_column(rule.feature_weights(rows) * rule.varies_)
        shares = (weights / weights.sum()).fillna(0)
        shares = shares.loc[shares.mean(axis=1).nlargest(len(shares)).index]
        region = rule.field_.gate(rule.standardize(rows)).argmax(axis=1)
        self.shares = shares.T.groupby(region).mean().T
        self.shares.columns = [self._describe(rows, region == k) for k in self.shares]

    def weights(self) -> Block:
        """Tabulate ``shares``, heaviest first."""
        d, regions = self.shares.shape
        shown = self.shares[:MOST_COLUMNS_SHOWN]
        text = f"Each column's share of the weight in Gradient EAML; equal shares are {1 / d:.1%}. "
        if regions > 1:
            text += "The weights depend on where a row lies, roughly as the headings say."
        else:
            text += "It found no reason to vary the weights from place to place."
        if d > len(shown):
            text += f" These are the {len(shown)} heaviest of {d} columns."
        if best_neighbour_rule(self._result) == "euclidean":
            text += " No learned metric clearly beat plain k-NN, so read little into them."
        bars = shown / max(shown.max(axis=None), 1e-12)
        return paragraph(text) + grid(shown.map("{:.0%}".format), bars)

    def reliance(self) -> Block:
        """Tabulate, class by class, the vote that held-out rows lose if a column is shuffled."""
        table, (encoder, rule) = self._result.table, self.model
        sizes = self.held_out["label"].value_counts()[:MOST_CLASSES_ACROSS]
        labels = self.held_out["label"].repeat(SHUFFLES)
        donors = np.random.default_rng(self._result.seed).choice(self._train, len(labels))
        rows, others = (encoder.transform(table.data.loc[i]) for i in (labels.index, donors))
        own = labels.to_numpy()[:, None] == rule.classes_
        before, lost = rule.predict_proba(rows), {}
        for name in self.shares.index[:MOST_COLUMNS_SHOWN]:
            after = rule.predict_proba(np.where(encoder.sources_ == name, others, rows))
            lost[name] = ((before - after) * own).sum(axis=1)
        shown = pd.DataFrame(lost).groupby(labels.to_numpy()).mean().T[sizes.index]
        shown.columns = [f"{name} ({size}\xa0rows)" for name, size in sizes.items()]
        text = (
            "The points of the vote that held-out rows lose for their own class when one column "
            "is replaced by the value of a random row"
        )
        if len(sizes) < table.target.nunique():
            text += f", for the {len(sizes)} classes that the fold has most of"
        return paragraph(text + ".") + grid((100 * shown).round().astype(int), shown)

    def neighbors(self, most: int = 3) -> Block:
        """Show the row beside its nearest voters, with each column's part in their distances."""
        table, (encoder, rule) = self._result.table, self.model
        voters = rule.explain(encoder.transform(table.data.loc[[self.row]]))
        label, predicted, radius = self.held_out.loc[self.row]
        text = (
            f"Row {self.row} was hidden from Gradient EAML, which predicts {quoted(predicted)} "
            f"with {voters['weight'][voters['class'] == predicted].sum():.0%} of the vote. The "
            f"file says {quoted(label)}. Its certified radius is {radius:.2f} standard deviations. "
            f"Beside it are the nearest of its {len(voters)} voters, in the heaviest columns. A "
            "bar is that column's part in the squared distance."
        )
        voters = voters[:most].set_axis(self._train[voters.index[:most]])
        names = [name for name, kind in table.kinds.items() if kind == "identifier"][:1]
        names += [table.target.name, *self.shares.index[:MOST_COLUMNS_SHOWN]]
        cells = table.cells.loc[[self.row, *voters.index], names].map(tidy)
        facts = {"Distance": voters["distance"].map("{:.2f}".format)}
        facts["Vote"] = voters["weight"].map("{:.0%}".format)
        shown = pd.concat([pd.DataFrame(facts, cells.index).fillna(""), cells], axis=1).T
        parts = self._by_column(voters["parts"].to_numpy()).set_axis(voters.index, axis=1)
        shown = shown.rename_axis(index="Row", columns=None)
        return paragraph(text) + grid(shown, (parts / parts.sum()).clip(0, 1))

    def stability(self) -> Block:
        """Say what the certified radii of the held-out rows promise."""
        radius = self.held_out["radius"]
        text = (
            f"Of {len(radius)} held-out rows, {(radius > 0).mean():.0%} have a positive certified "
            f"radius, and the median is {radius.median():.2g} standard deviations. A change "
            "to a row's numbers that is smaller than its radius cannot alter its prediction."
        )
        numbers = self._result.table.data.loc[self._train, self.shares.index]
        numbers = numbers.select_dtypes("number").dropna(axis=1, how="all")
        if numbers.empty:
            text += " This table holds only categories, and the radius says little about those."
        else:
            heaviest = numbers.fillna(numbers.median()).to_numpy()[:, :1]
            step = float(f"{radius.median() * heaviest.clip(*fit_limits(heaviest)).std():.2g}")
            text += f" If only {quoted(numbers.columns[0])} changes, that is {step:g} of its units."
        return paragraph(text)

    def _by_column(self, values: Floats) -> pd.DataFrame:
        """Add up the encoded features' values, and give each column of the table a line."""
        return pd.DataFrame(values.T).groupby(self.model[0].sources_, sort=False).sum()

    def _describe(self, rows: Floats, inside: Bools) -> str:
        """Name a region by the one question about one column that picks out its rows best."""
        if inside.all():
            return "Everywhere"
        stump = DecisionTreeClassifier(max_depth=1, class_weight="balanced", random_state=0)
        feature = stump.fit(rows, inside).feature_importances_.argmax()
        high = rows[:, feature] > stump.tree_.threshold[0]
        above = inside[high].mean() > inside.mean()
        values = self._result.table.data.loc[self._train, self.model[0].sources_[feature]]
        if values.dtype == "category":
            question = f"is {'' if above else 'not '}{values[high].mode(dropna=False)[0]}"
        else:
            question = f"{'>' if above else '≤'} {values[~high].max():.6g}"
        where = "Where" if np.mean((high == above) == inside) >= 0.9 else "Often where"
        return f"{where} {values.name} {question} ({inside.sum()}\xa0rows)"
