"""Read a user's own table: features, labels, and an account of everything that was left out."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

from eaml.datasets import columns, files, numerals
from eaml.datasets.bundled import DATA
from eaml.datasets.cells import TARGETS, find_table
from eaml.datasets.spelling import BLANK, NO_LABEL, as_list, canonical, find_column, listed, tidy

Names = str | Iterable[str] | None
#: A synthetic table of metal castings, with the flaws of a real export.
EXAMPLE_TABLE = DATA / "synthetic_castings.csv"
LEFT_OUT = {"identifier": "identifiers", "date": "dates or times", "text": "free text"}
LEFT_OUT |= {"constant": "constant", "empty": "empty", "dropped": "requested"}


def read_table(
    path: str | PathLike[str],
    target: str | None = None,
    *,
    drop: Names = None,
    group: str | None = "auto",
    categorical: Names = None,
    numeric: Names = None,
    missing: Names = None,
    decimal: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    like: Bunch | None = None,
) -> Bunch:
    """Read a table for classification from delimited text (also ``.gz``) or an ``.xlsx`` file.

    Nothing is imputed, encoded or scaled, as that belongs inside each fold. Column names may be
    given in any case, and a list also as one string with commas.

    Parameters
    ----------
    path : str or path
    target : str, optional
        The column of classes. By default the one named label, class or target, or else the last.
    drop : list of str, optional
        Columns to leave out.
    group : str or None, default="auto"
        The column that tells which rows belong together, such as visits of one patient. "auto"
        takes a column of identifiers that repeat, if it has at least 10 different ones.
    categorical, numeric : list of str, optional
        Columns to read as categories, exactly as they are spelt, or as numbers.
    missing : list of str, optional
        Further cells that mean "no value" in any column, such as "-999".
    decimal : {".", ","}, optional
        The decimal mark. Needed only if the file does not show it.
    encoding : str, optional
        By default it is detected: UTF-8, UTF-16, or a Windows code page from cp1250 to cp1253.
    delimiter : str, optional
        By default a comma, semicolon, tab, ``|`` or space, whichever the file uses.
    sheet : str, optional
        Needed only if several sheets hold such a table.
    header_row : int, optional
        The row of column names, counted from 1, or 0 if there is none. By default it is found.
    like : Bunch, optional
        An earlier result. The file is then read as new rows for that table: it needs the same
        features, which get the same types, and only titles, remarks and totals are left out.
        ``target`` and ``groups`` are None, and the arguments from ``target`` to ``missing`` are
        those of the earlier call.

    Returns
    -------
    Bunch
        ``data``, a DataFrame of shape (n, d) with float and categorical columns and NaN for
        missing values, indexed by the file's row numbers; ``target``, a Series of the labels as
        text; ``groups``, a Series or None; ``notes``, sentences on what was left out or changed;
        ``kinds``, what each column of the file was taken for; ``cells``, the rows as they were
        typed; ``path``; and ``encoding`` and ``delimiter``, which are None for a workbook.

    Raises
    ------
    ValueError
        If the file can be read in more than one way, or holds more than 250 MB once unpacked.
        The message names the cause and the remedy.

    Examples
    --------
    >>> from eaml.datasets import EXAMPLE_TABLE, read_table
    >>> table = read_table(EXAMPLE_TABLE, target="Inspection")
    >>> table.data.shape, table.groups.name
    ((474, 9), 'batch_id')
    >>> table.notes[0]
    "Left out 6 of 480 rows, which have no 'inspection'."
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal={decimal!r} is not allowed: give '.' or ','.")
    file = Path(path).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"There is no file {file.absolute()}. Check the path.")
    table = Bunch(path=file, notes=[], encoding=None, delimiter=None, target=None, groups=None)
    expected = list(like.data) if like else [target] if isinstance(target, str) else []
    try:
        if file.suffix.lower() in (".xlsx", ".xlsm"):
            rows = files.workbook_rows(file, sheet, expected, table.notes)
        else:
            content, table.encoding = files.read_text(file, encoding)
            rows, table.delimiter = files.text_rows(content, delimiter, table.notes)
        table.cells, text = find_table(rows, header_row, expected, table.notes)
        if like:
            table.spelling = Bunch(**like.spelling)
            table.kinds = {name: like.kinds[name] for name in expected}
            text = _blanked(text, like.spelling.missing)
        else:
            as_typed = _named(categorical, text)
            table.spelling = Bunch(as_typed=as_typed, missing=as_list(missing), units={})
            text = _read_labels(table, _blanked(text, table.spelling.missing), target)
            _sort_columns(table, text, drop, group, numeric, has_header=header_row != 0)
        _read_features(table, text, decimal, like)
    except ValueError as error:
        hint = f" (Read with encoding={table.encoding}.)" if "cp" in str(table.encoding) else ""
        raise ValueError(f"{file.name}: {error}{hint}") from None
    return table


def _named(given: Names, text: pd.DataFrame) -> list[str]:
    return [find_column(name, text, "the name") for name in as_list(given, text)]


def _blanked(text: pd.DataFrame, missing: list[Any]) -> pd.DataFrame:
    codes = {tidy(code).lower() + ending for code in missing for ending in ("", ".0")}
    return text.mask(text.map(str.lower).isin(codes), "") if codes else text


def _read_labels(table: Bunch, text: pd.DataFrame, target: Any) -> pd.DataFrame:
    """Set ``table.target``, and return the rows that have a label and something else."""
    if target is None:
        usual = [name for name in text if canonical(name) in TARGETS]
        target = usual[0] if len(usual) == 1 else text.columns[-1]
        table.notes.append(f"No target was named, so '{target}' is taken as the class.")
    target = find_column(target, text, "target")
    if text.columns.str.startswith(f"{target} (column ").any():
        raise ValueError(f"Several columns are named '{target}'. Rename all but the target.")
    as_typed = target in table.spelling.as_typed
    no_label = text[target].isin(BLANK if as_typed else BLANK | NO_LABEL)
    no_more = text.drop(columns=target).isin(BLANK).all(axis=1) & ~no_label
    for rows, lack in ((no_label, f"'{target}'"), (no_more, "other value")):
        if rows.any():
            table.notes.append(f"Left out {rows.sum()} of {len(text)} rows, which have no {lack}.")
    if spelt := sorted(NO_LABEL.intersection(text[target][no_label])):
        table.notes.append(f"If {listed(spelt)} is a class, name the target in categorical.")
    text = text[~no_label & ~no_more]
    table.target = columns.to_categories(text[target], as_typed, [], table.notes)
    sizes = table.target.value_counts()
    if len(sizes) < 2 or (not as_typed and columns.is_measurement(sizes)):
        raise ValueError(
            f"The target '{target}' has {len(sizes)} different values, but must hold two or more "
            f"classes. Choose another of {listed(text, 50)}, or cut a measurement into classes. "
            "If these are classes, name the target in categorical."
        )
    return text


def _sort_columns(
    table: Bunch, text: pd.DataFrame, drop: Names, group: Any, numeric: Names, has_header: bool
) -> None:
    """Set ``table.kinds`` and ``table.groups``."""
    labels = table.target
    given = dict.fromkeys(table.spelling.as_typed, "category")
    given |= dict.fromkeys(_named(numeric, text), "number")
    given |= dict.fromkeys(_named(drop, text), "dropped")
    if given.get(labels.name) == "dropped":
        raise ValueError(f"'{labels.name}' is the target, so it cannot be in drop.")
    given[labels.name] = "target"
    if has_header and "column 1" in text and text["column 1"].str.isdecimal().all():
        given.setdefault("column 1", "identifier")  # the index that pandas and R save
    by_class = (labels != labels.shift()).sum() <= 2 * labels.nunique()
    table.kinds = kinds = {n: given.get(n) or columns.kind_of(text[n], by_class) for n in text}
    if group == "auto":
        group = columns.find_group(text[[name for name in text if kinds[name] == "identifier"]])
    if group is not None:
        group = find_column(group, text.columns.drop(labels.name), "group")
        keys = [f"row {row}" if c in BLANK else canonical(c) for row, c in text[group].items()]
        kinds[group], table.groups = "group", pd.Series(keys, text.index, object, group)
        count = table.groups.nunique()
        table.notes.append(f"Rows with the same '{group}' belong together: {count} groups.")
    for kind in (*LEFT_OUT, "category"):
        fate = f"left out as {LEFT_OUT[kind]}" if kind in LEFT_OUT else "read as categories"
        if found := [name for name in text if kinds[name] == kind]:
            table.notes.append(f"Columns {fate}: {listed(found, 50)}.")


def _read_features(table: Bunch, text: pd.DataFrame, mark: str | None, like: Bunch | None) -> None:
    """Set ``table.data``."""
    spelling, notes = table.spelling, table.notes
    features = [name for name, kind in table.kinds.items() if kind in ("number", "category")]
    if not features:
        raise ValueError(f"No feature is left. {' '.join(notes)} Set numeric or categorical.")
    cells = {name: text[find_column(name, text, "the feature")] for name in features}
    numbers = [name for name in features if table.kinds[name] == "number"]
    # A workbook's own numbers have a point, whatever its text has.
    own = [n for n in numbers if float in map(type, table.cells[cells[n].name].tolist())]
    usual = like.spelling.mark if like and like.delimiter == table.delimiter else None
    written = [cells[name] for name in numbers if name not in own]
    spelling.mark = mark or numerals.decimal_mark(written, table.delimiter, usual)
    spelling.marks = dict.fromkeys(numbers, spelling.mark or ".") | dict.fromkeys(own, ".")
    codes = pd.to_numeric(spelling.missing, "coerce")  # 9999 may be written 9,999
    data = {}
    for name, column in cells.items():
        if name in numbers:
            mark, unit = spelling.marks[name], spelling.units.get(name)
            data[name], spelling.units[name] = numerals.to_numbers(column, mark, unit, codes)
        else:
            known = like.data[name].cat.categories if like else []
            column = columns.to_categories(column, name in spelling.as_typed, known, notes)
            if like and (new := sorted(set(column.dropna()) - set(known))):
                notes.append(f"In '{name}', new categories count as missing: {listed(new)}.")
                column = column.mask(column.isin(new))
            data[name] = column.astype(like.data[name].dtype if like else "category")
    table.data = pd.DataFrame(data)
    if not like and (doubtful := [name for name in numbers if columns.may_count(name, data[name])]):
        notes.append(f"If these are dates or serial numbers, put them in drop: {listed(doubtful)}.")
    if gaps := [f"{n} in '{name}'" for name, n in table.data.isna().sum().items() if n]:
        notes.append(f"Missing values: {', '.join(gaps)}.")
