"""Compare texts however they are spelt, and quote them in messages."""

import re
from collections.abc import Iterable
from typing import Any
from unicodedata import normalize

import pandas as pd

#: No value, in any column.
BLANK = {"", "?", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
#: No value among labels or numbers, as R, SQL and pandas write it. Na is sodium.
NO_LABEL = {"NA", "na", "N/A", "n/a", "n.a.", "<NA>", "NaN", "nan", "NULL", "null", r"\N"}
#: No value among numbers, in lower case.
NO_NUMBER = {*map(str.lower, BLANK | NO_LABEL), "none", "missing", ".", "-", "–", "—", "--"}
INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\u200b\ufeff]")


def tidy(cell: Any) -> str:
    """Return a cell's text without what cannot be seen: outer spaces, control characters."""
    text = str(cell)
    if text.isascii() and text.isprintable():
        return text.strip()
    return " ".join(normalize("NFC", INVISIBLE.sub("", text)).split())


def canonical(cell: Any) -> str:
    """Return what is left of a text without its case, spacing and final full stop."""
    text = " ".join(normalize("NFKC", tidy(cell)).casefold().replace("_", " ").split())
    return re.sub(r"(?<=\w)\.$|(?<=\d)\.0+$", "", text)


def find_column(given: Any, names: Iterable[str], parameter: str) -> str:
    """Return the one column that a name means."""
    if isinstance(given, str) and given in names:
        return given
    found = [name for name in names if canonical(name) == canonical(given)]
    if not isinstance(given, str):  # papermill turns the name 007 into the number 7
        found = found or [name for name in names if pd.to_numeric(name, "coerce") == given]
    if len(found) != 1:
        cause = "More than one column matches" if found else "No column matches"
        raise ValueError(f"{cause} {parameter} {quoted(given)}. Found {listed(names, 50)}.")
    return found[0]


def as_list(given: Any, names: Iterable[str] = ()) -> list[Any]:
    """Accept a list, one item, or a list in one string that is not itself one of the names."""
    if isinstance(given, str) and canonical(given) not in map(canonical, names):
        items = re.sub(r"^\[(.*)\]$", r"\1", given).split(",")
        return [item.strip(" '\"") for item in items if item.strip()]
    if pd.api.types.is_list_like(given):
        return list(given)
    return [] if given is None else [given]


def quoted(item: Any) -> str:
    """Put quotes round a text and, unlike ``repr``, leave its backslashes as they are."""
    return f"'{item}'" if isinstance(item, str) else str(item)


def listed(items: Iterable[Any], most: int = 12) -> str:
    """Quote the first few items for a message."""
    shown = [quoted(item if len(str(item)) < 60 else f"{str(item)[:57]}...") for item in items]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest
