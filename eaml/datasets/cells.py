"""Find the table among a file's rows: its header, its body and nothing else."""

import re
from itertools import zip_longest

import numpy as np
import pandas as pd

from eaml.datasets.files import Rows
from eaml.datasets.numerals import is_quantity
from eaml.datasets.spelling import NO_NUMBER, canonical, listed, tidy

SUMMARY = "((grand|sub) ?)?(totals?|totale|sum|summe|somme|gesamt|mean|average):?"
TARGETS = {"label", "class", "target"}


def find_table(
    rows: Rows, first: int | None, names: list[str], notes: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the cells below the header in row ``first``, as they were typed and as tidy text."""
    texts = {line: list(map(tidy, row)) for line, row in rows.items() if any(map(tidy, row))}
    if first is None and texts:
        first = _find_header(texts, set(map(canonical, names)))
    if first is None or first not in (0, *texts) or first >= max(texts, default=0):
        raise ValueError("It is empty, or has no rows below the header. Check it, and header_row.")
    header = texts.get(first) or [""] * len(texts[min(texts)])
    width = max((i for i, name in enumerate(header, 1) if name), default=len(header))
    body = {line: row for line, row in texts.items() if line > first and row != header}
    fewest = max(1, len(body) - 10)  # more odd rows than that are no footer, and get a message
    while len(body) > fewest and _is_footer(list(body.values()), width):
        body.popitem()
    if skipped := sorted(texts.keys() - body.keys() - {first}):
        notes.append(f"Skipped as titles, remarks or totals: row {listed(skipped)}.")
    for line, row in body.items():
        if len(row) != len(header) and (len(row) < width or any(row[width:])):
            cause = f"Row {line} has {len(row)} cells, but the header has {len(header)}"
            raise ValueError(f"{cause}: {listed(row)}. Correct the row, or set delimiter.")
    text, typed, index = {}, {}, pd.Index(body, name="row")
    as_typed = list(zip_longest(header, *(rows[line] for line in body), fillvalue=""))
    for i, (name, *column) in enumerate(zip_longest(header, *body.values(), fillvalue="")):
        if name or any(column):
            name = f"{name} (column {i + 1})" if name in text else name or f"column {i + 1}"
            text[name], typed[name] = column, as_typed[i][1:]
    return pd.DataFrame(typed, index, dtype=object), pd.DataFrame(text, index, dtype=object)


def _find_header(texts: Rows, names: set[str]) -> int:
    """Take the first row that spans the table, and prefer one that has the ``names``."""
    filled = {n: sum(map(bool, texts[n][1:])) for n in list(texts)[:100]}  # an index has no name
    usual = np.quantile(list(filled.values()), 0.75)
    first = next(n for n in filled if filled[n] >= usual)
    wide = (n for n in filled if filled[n] > usual / 2)
    line = next((n for n in wide if names and names <= set(map(canonical, texts[n]))), first)
    header = texts[line]
    found = _compare(header, [texts[n] for n in filled if n > line and texts[n] != header])
    named = line <= first and (names or TARGETS) & set(map(canonical, header))
    if "repeat" in found and "word" not in found and not named:
        remedy = "Set header_row to the header's row number, or to 0 if there is none."
        raise ValueError(f"Row {line} looks like data, not like names: {listed(header)}. {remedy}")
    return line


def _compare(row: list[str], others: list[list[str]]) -> set[str]:
    """Say what a row adds to the columns: a "repeat", or a "number" or "word" among numbers."""
    found = set()
    for cell, column in zip(row, zip_longest(*others, fillvalue=""), strict=False):
        if cell.lower() in NO_NUMBER:
            continue
        if cell in column:
            found.add("repeat")
        elif sum(map(is_quantity, column)) > len(column) / 2:
            found.add("number" if is_quantity(cell) else "word")
    return found


def _is_footer(body: list[list[str]], width: int) -> bool:
    """Tell whether the last row is a remark, or a row of totals."""
    *above, last = body
    start, ragged = next(filter(None, last)), len(last) < width or any(last[width:])
    if re.fullmatch(SUMMARY, canonical(start)):  # a firm called Total has a class, and no gap
        words = {cell for cell in last if not is_quantity(cell)}
        return ragged or "" in last[:width] or all(map(words.isdisjoint, above))
    if re.match("(?i)(source|note)s?:", start) or (ragged and re.search(r"\D\D[ :]", start)):
        return True  # a phrase, split at its commas
    found = _compare(last, above[-20:])
    return not is_quantity(start) and (found == {"word"} or (ragged and not found))
