"""Label the rows of a second file, and write them out with everything that they had."""

import csv
from itertools import chain, count
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from sklearn.utils import Bunch

from eaml.datasets.numerals import is_number
from eaml.datasets.spelling import tidy
from eaml.report.comparison import NAMES, Result
from eaml.report.page import Block, bullets, grid, paragraph
from eaml.report.words import recommend


def label(result: Result, new: Bunch, output_path: str | PathLike[str] | None = None) -> Block:
    """Fit the recommended method to the whole table, and write the new rows with its predictions.

    Parameters
    ----------
    result : Result
    new : Bunch
        From ``read_table(path, like=table)``.
    output_path : str or path, optional
        A ``.csv`` or ``.xlsx`` file; by default ``NAME_labelled`` in the working directory. A name
        that is taken gets a number, so no file is ever overwritten.

    Returns
    -------
    Block
        Says where the file is, and shows its first rows.
    """
    method, path = recommend(result), output_file(new, output_path)
    model = result.fit(method)
    shares = model.predict_proba(new.data)
    added = {
        f"predicted {result.table.target.name}": model.classes_[shares.argmax(axis=1)],
        "share of vote": shares.max(axis=1).round(3),
    }
    blank = new.data.isna().all(axis=1)
    rows = new.cells.copy()
    for name, values in added.items():
        while name.casefold() in map(str.casefold, rows):
            name += " (new)"
        rows[name] = pd.Series(values, rows.index, object).mask(blank, "")
    cells = [list(rows), *rows.to_numpy().tolist()]
    if path.suffix.lower() == ".xlsx":
        _write_workbook(path, cells)
    else:
        comma = "," in new.spelling.marks.values() and new.delimiter is not None
        with path.open("x", encoding="utf-8-sig", newline="") as file:  # the BOM is for Excel
            writer = csv.writer(file, delimiter=new.delimiter or ",")
            writer.writerows([_inert(cell, comma) for cell in row] for row in cells)

    notes = list(new.notes)
    if blank.any():
        notes.append(f"Rows with no feature at all have no prediction: {blank.sum()} of them.")
    if result.balanced:
        notes.append("The predictions and shares treat all the classes as equally common.")
    summary = (
        f"{NAMES[method]}, fitted to all {len(result.distinct)} rows, labelled the {len(rows)} "
        f"rows of {new.path.name}. They are in {path.name}."
    )
    first = rows.iloc[:5, [0, -2, -1]].map(tidy).rename_axis("Row")
    return paragraph(summary) + grid(first) + bullets(notes)


def output_file(new: Bunch, output_path: str | PathLike[str] | None = None) -> Path:
    """Return the file that :func:`label` would write, or say at once why it cannot."""
    stem = Path(new.path.stem).stem if new.path.suffix.lower() == ".gz" else new.path.stem
    usual = f"{stem}_labelled{'.csv' if new.delimiter else '.xlsx'}"
    path = Path(str(usual if output_path is None else output_path)).expanduser()
    if path.suffix.lower() not in (".csv", ".xlsx") or not path.parent.is_dir():
        raise ValueError(f"output_path='{path}' must be a .csv or .xlsx in an existing folder.")
    numbered = (path.with_stem(f"{path.stem}_{i}") for i in count(2))
    return next(free for free in chain([path], numbered) if not free.exists())


def _inert(cell: Any, decimal_comma: bool) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(cell, str):
        return str(cell).replace(".", ",") if decimal_comma else str(cell)
    text = tidy(cell)
    formula = text.startswith(("=", "+", "-", "@")) and text.strip("+-") and not is_number(text)
    return "'" + cell if formula else cell


def _write_workbook(path: Path, cells: list[list[Any]]) -> None:
    book = Workbook()
    for row in cells:
        book.active.append(
            [(ILLEGAL_CHARACTERS_RE.sub("", c) or None) if isinstance(c, str) else c for c in row]
        )
    for cell in chain(*book.active):
        if isinstance(cell.value, str):
            cell.data_type = "s"  # text, even if it starts with =
    with path.open("xb") as file:
        book.save(file)
