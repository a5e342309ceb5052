"""Decide what a named column of tidy text is: numbers, categories, identifiers, dates or prose."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from eaml.datasets.numerals import is_quantity, parse
from eaml.datasets.spelling import BLANK, NO_NUMBER, canonical, listed, quoted

MIN_GROUPS = 10  # enough for five folds
MANY_ROWS = 30  # with fewer, measurements can look like a count by chance
# Each of these must match a column's whole name.
IDENTIFIER = r"(.* )?(id|uuid|guid|identifier|mrn)|id (?!of ).*|unnamed: \d+|rownames|serial"
PERSON = "patient|participant|person|customer|client|user|student|speaker"
THING = "subject|animal|specimen|(case|row|record|serial|sample|order|invoice|account|ticket)(?!$)"
CODE = "(.* )?((?<!of )code|zip|zipcode|postcode)"
#: pandas would also take May, 1st, 3-5 or 2024 for a date.
DATE = r"\d:\d\d|\w\W+\w+\W+\d\d|^(19|20)\d\d(\W\d\d?|\d{4})$|^[A-Za-z]{3,}\W\d{4}$"


def kind_of(column: pd.Series, sorted_by_class: bool) -> str:
    """Return "number", "category", "identifier", "date", "text", "constant" or "empty"."""
    distinct = column.unique().tolist()
    values = [cell for cell in distinct if cell.lower() not in NO_NUMBER]
    if not values:
        return "empty"
    if len(values) == 1:  # a tick, or nothing, makes two categories
        return "constant" if len(distinct) == 1 else "category"
    filled = column if values == distinct else column[column.isin(values)]
    name = canonical(re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", " ", str(column.name)))  # patientId
    sample = [cell.removesuffix(".0") for cell in values[:: 1 + len(values) // 100]]
    numbers = list(filter(is_quantity, sample))
    whole = all(re.fullmatch(r"\d+|[1-9]\d*(,\d{3})+", cell) for cell in sample)
    measured = not whole and any(re.search(r"[.,]\d", cell) for cell in numbers)
    if (numbers and name in ("date", "timestamp")) or _are_dates(sample):
        return "date"
    if not measured and _named_as_identifier(name, sample):
        return "identifier"
    if whole and _is_serial(pd.Series(parse(filled, ".")[0]).dropna(), sorted_by_class):
        return "identifier"
    # A few words among numbers are slips, and get a message. Many make codes, or grades like 3+.
    units = [re.sub(r"[\W\d]", "", cell) for cell in numbers]
    odd = len(sample) - max(map(units.count, units), default=0)
    few_values = len(values) <= min(12, len(filled) / 3)
    slips = measured or odd <= (0 if few_values else 10)
    code = whole and (re.fullmatch(CODE, name) or any(re.match(r"0\d\d", c) for c in sample))
    if len(numbers) >= len(sample) / 2 and slips and not code:
        return "number"
    if len(values) == len(filled) >= 5 or len(values) > max(10, len(filled) / 2):
        return "text" if sum(" " in cell for cell in sample) > len(sample) / 2 else "identifier"
    return "category"


def _are_dates(cells: list[str]) -> bool:
    likely = [c for c in cells if re.search(DATE, c[:40]) and (c.isdigit() or not is_quantity(c))]
    with warnings.catch_warnings(action="ignore"):  # about time zones, which are not needed
        dates = pd.to_datetime(likely, format="mixed", errors="coerce", utc=True)
    return dates.notna().sum() > len(cells) / 2


def _named_as_identifier(name: str, sample: list[str]) -> bool:
    """The subject S12 is somebody, but the subject History is not, nor is a has_id of 0 or 1."""
    words = sum(bool(re.fullmatch(r"\D{4,}", cell)) for cell in sample) > len(sample) / 2
    somebody = (f"({PERSON})" if words else f"({PERSON}|{THING})") + " ?(id|number|n[or]|name|#)?"
    pattern = f"{IDENTIFIER}|{somebody}" if len(sample) >= MIN_GROUPS else IDENTIFIER
    return len(sample) > 2 and bool(re.fullmatch(pattern, name))


def _is_serial(numbers: pd.Series, sorted_by_class: bool) -> bool:
    """Tell whether whole numbers count the rows, or give away their place in a sorted file."""
    n, distinct = len(numbers), numbers.unique()
    ordered = numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing
    if sorted_by_class and ordered and n >= MANY_ROWS and len(distinct) >= MIN_GROUPS:
        return numbers.value_counts().max() <= n / 5  # a cost may be 0 for a whole class
    if len(distinct) < n:  # rows may have been entered twice
        return len(distinct) >= max(MANY_ROWS, n / 2) and bool((np.diff(distinct) == 1).all())
    return n >= 5 and np.mean(np.diff(np.sort(distinct)) == 1) >= (0.4 if n >= MANY_ROWS else 1)


def may_count(name: str, values: pd.Series) -> bool:
    """Tell whether numbers that stay a feature could yet be dates or serial numbers."""
    rises = len(values) >= MANY_ROWS and values.is_monotonic_increasing and values.is_unique
    return rises or bool(re.search(r"\b(date|timestamp|dob)$", canonical(name)))


def is_measurement(sizes: pd.Series) -> bool:
    """Judge a target by the number of rows that each of its values has."""
    numbers = sum(map(is_quantity, sizes.index)) > 0.9 * len(sizes)
    # Classes may be numbered from 0 or 1, but then none is as rare as a measurement's extremes.
    numbered = set(sizes.index) <= set(map(str, range(len(sizes) + 1)))
    classes = numbered and sizes.min() >= sizes.max() / 5
    return len(sizes) > max(5, sizes.sum() / 2) or (len(sizes) > 20 and numbers and not classes)


def find_group(ids: pd.DataFrame) -> str | None:
    """Return the identifier that repeats. Of parts within batches, batches keep both whole."""
    ids = ids.mask(ids.isin(BLANK))
    names = [name for name in ids if MIN_GROUPS <= ids[name].nunique() < ids[name].count()]
    group = min(names, key=lambda name: ids[name].nunique(), default=None)
    if any(ids.groupby(name)[group].nunique().max() > 1 for name in names):
        remedy = "Set group to the one whose rows must stay together, or to None."
        raise ValueError(f"The identifiers {listed(names)} cut across each other. {remedy}")
    return group


def to_categories(column: pd.Series, typed: bool, known: Any, notes: list[str]) -> pd.Series:
    """Return text, with NaN for a blank, and the ``known`` or commonest of Yes, yes and YES."""
    usual, spelling, name = dict[str, str](), {}, quoted(column.name)
    for cell in dict.fromkeys([*known, *column[~column.isin(BLANK)].value_counts().index]):
        key = cell if typed else canonical(cell)
        spelling[cell] = usual.setdefault(key, cell)
        if usual[key] != cell:
            # Case is all that tells the genotypes Aa and AA, or AaBb and AABB, apart.
            if re.fullmatch(r"(?!no|ok|ja|si)[^\W\d]{1,2}|((\D)\2)+", key):
                remedy = "Spell them alike, or name it in categorical to keep them apart."
                raise ValueError(f"Column {name} holds {listed([usual[key], cell])}. {remedy}")
            notes.append(f"In {name}, read {quoted(cell)} as {quoted(usual[key])}.")
    return column.map(spelling).astype(object)
