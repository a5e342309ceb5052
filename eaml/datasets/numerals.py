"""Read numbers as people write them: 1.234,5 or ($12) or 85 m²."""

import re
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd

from eaml.datasets.spelling import NO_NUMBER, listed, quoted

SYMBOL = "[$€£¥₹₩₽₺₪₫₱฿]"
CODES = "CHF|EUR|USD|GBP|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|(?:[Kk]r|Fr|Rs|Rp)[.,]?"
#: Other capitals count only before decimals, as PAT 12 is an identifier.
CURRENCY = rf"(?:[A-Z]{{0,3}}{SYMBOL}|{CODES}|[A-Z]{{3}}(?= [\d' ]+[.,]\d))"
UNIT = rf"(?:(?:[^\W\d_]|[%‰°]|{SYMBOL})(?:[^\W\d]|[/°%.,·]|(?<=m)[23]| (?=[a-z])){{0,11}})"
DIGITS = r"(?=\.?\d)(?:\d*|[1-9]\d?\d?(?:[ '’,]\d\d\d?)*[ '’,]\d{3})(?:\.\d*)?(?:[eE][-+]?\d+)?"
NUMBER = re.compile(
    rf"^(?:{CURRENCY} *-+|-+ *{CURRENCY})$"  # zero, as accounts write it
    rf"|^(?P<before>[-−+(]? *{CURRENCY}? *[-−(]?)(?P<digits>{DIGITS})(?P<after>-|\)? ?{UNIT}?\)?)$"
)
#: Turns a number with a decimal comma into one with a point.
SWAP = str.maketrans(",.", ".,")


def is_quantity(text: str) -> bool:
    """Tell whether a text is a number, with or without a unit."""
    return bool(NUMBER.match(text) or NUMBER.match(text.translate(SWAP)))


def is_number(text: str) -> bool:
    """Tell whether a text is a number, with no unit but a sign like $ or %."""
    return is_quantity(text) and not re.search(r"[^\W\deE]", text)


def parse(column: pd.Series, mark: str) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's value, or NaN where it holds no number, and its unit."""
    places, cells = pd.factorize(column.to_numpy())
    if mark == ",":
        cells = [cell.translate(SWAP) for cell in cells]
    values = pd.to_numeric(cells, "coerce").astype(float)
    units = np.full(len(cells), "", object)
    for i in np.flatnonzero(np.isnan(values)):  # pandas reads only plain numbers
        if number := NUMBER.match(cells[i]):
            before, digits, after = number.groups("")
            sign = -1 if re.search("[-−(]", before + after) else 1
            values[i] = sign * float(re.sub("[ '’,]", "", digits)) if digits else 0
            units[i] = re.sub("[-−+()., ]", "", before + after)
    return values[places], units[places]


def decimal_mark(columns: list[pd.Series], delimiter: str | None, usual: str | None) -> str | None:
    """Return the mark of the first number that has only one reading, or else the ``usual`` one."""
    for cell in (cell for column in columns for cell in column.tolist()):
        if "." in cell or "," in cell:
            point, comma = NUMBER.match(cell), NUMBER.match(cell.translate(SWAP))
            if bool(point) != bool(comma):
                return "." if point else ","
    if usual:
        return usual
    # $17,258 has thousands. Between commas, 5.763 has decimals, unless 980 stands beside it.
    money = CURRENCY if delimiter == "," else "[$£¥₹]"
    mark = None  # whole numbers show none, and so say nothing about a second file
    for column in map(pd.Series.drop_duplicates, columns):
        unclear = column[column.str.contains(r"\d[.,]\d")]
        decimals = delimiter in (",", " ") and not column.str.contains(r",|^\d\d+$").any()
        if not (decimals or unclear.str.contains(f"{money}.*,|,.*{money}").all()):
            raise ValueError(
                f"In row {unclear.index[0]} of {quoted(column.name)}, {listed(unclear[:1])} may "
                "have decimals or thousands. Set decimal to '.' or ','."
            )
        if len(unclear):
            mark = "."
    return mark


def to_numbers(column: pd.Series, mark: str, unit: str | None, gaps: Any) -> tuple[pd.Series, str]:
    """Return floats, with NaN where a value is missing or in ``gaps``, and their one unit."""
    values, units = parse(column, mark)
    if unit is None:
        unit = mode(units[abs(values) > 0].tolist() or [""])
    odd = column[~np.isfinite(values) | ((units != unit) & (values != 0))]
    odd = odd[[cell.lower() not in NO_NUMBER for cell in odd]]
    if len(odd):
        raise ValueError(
            f"Column {quoted(column.name)} holds finite numbers like '1{mark}5{unit}', but also "
            f"{listed(odd.unique(), 4)} (first in row {odd.index[0]}). Correct such cells, or "
            "list them in missing, or the column in categorical or drop."
        )
    return pd.Series(np.where(np.isin(values, gaps), np.nan, values), column.index), unit
