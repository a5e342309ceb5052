"""Split a text file, or a sheet of a workbook, into rows of cells."""

import codecs
import csv
import gzip
import io
import re
import warnings
import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from eaml.datasets.spelling import canonical, listed, quoted

#: Cells by the number of the line, or of the sheet's row, on which their row starts.
Rows = dict[int, list[Any]]
#: The largest file, once unpacked. Its cells take some ten times as much memory.
MAX_BYTES = 250_000_000
ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be cp1250 cp1251 cp1252 cp1253"
REMEDY = "Save it again as an ordinary 'Excel Workbook (.xlsx)', or as 'CSV UTF-8'"


def read_text(path: Path, encoding: str | None) -> tuple[str, str]:
    """Return a file's text, and the encoding that was given or found."""
    from chardet import detect

    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
        _check_size(len(raw))
        if encoding is None:
            found = detect(raw, include_encodings=ENCODINGS.split(), max_bytes=MAX_BYTES)
            # With less confidence, it takes a lone Western ñ or £ for a letter of another page.
            encoding = (found["encoding"] or "utf-8") if found["confidence"] > 0.03 else "cp1252"
        return raw.decode(encoding).lstrip("\ufeff").replace("\0", ""), codecs.lookup(encoding).name
    except (gzip.BadGzipFile, EOFError, zlib.error, UnicodeError, LookupError) as error:
        raise ValueError(f"It is not readable text ({error}). {REMEDY}; or set encoding.") from None


def text_rows(text: str, delimiter: str | None, notes: list[str]) -> tuple[Rows, str]:
    """Return the rows, and the delimiter that was given or found."""
    from clevercsv import Detector

    if delimiter is None:
        sample = "\n".join(text[:50_000].strip("\r\n").splitlines()[:50]) or "_"
        marks = [mark for mark in ",;\t|" if mark in re.sub('"[^"]*"', "", sample)]
        if not marks or re.match('"[^"]*" "', sample):  # elsewhere, spaces separate words
            marks.append(" ")
        dialect = Detector().detect(sample, delimiters=marks)
        delimiter = (dialect.delimiter or ",") if dialect else ""
    if len(delimiter := delimiter.replace(r"\t", "\t")) != 1:
        raise ValueError("Set delimiter to the one character that separates the columns.")
    if delimiter == " ":  # R's write.table writes a quote inside a cell as \"
        text = text.replace(r"\"", '""')
    lines = io.StringIO(text, newline=None).readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, line, usual_limit = {}, 1, csv.field_size_limit(MAX_BYTES)
    try:
        for row in reader:
            if reader.line_num > line:  # a line break inside a cell, or a quote left open
                next(csv.reader(lines[line - 1 : reader.line_num], reader.dialect, strict=True))
            rows[line], line = row, reader.line_num + 1
    except csv.Error:
        raise ValueError(f'Row {line} opens a quote (") and does not close it.') from None
    finally:
        csv.field_size_limit(usual_limit)
    if broken := [line for line in rows if line + 1 not in rows and line < len(lines)]:
        notes.append(f"A cell in quotes runs over several lines in row {listed(broken)}.")
    header, *body = [row for row in rows.values() if row] or [[]]
    names = {row[0] for row in body if len(row) == len(header) + 1 and row[-1]}
    if len(names) == len(body) and (delimiter.isspace() or text.startswith('"')):
        header.insert(0, "")  # R gives its column of row names no cell in the header
    return rows, delimiter


def workbook_rows(path: Path, sheet: str | None, expected: list[str], notes: list[str]) -> Rows:
    """Return the rows of the named sheet, or else of the one that has the ``expected`` columns."""
    pages = _sheets(path, values=False)
    scores = [_likeness(page, expected) for page in pages]
    found = [page for page, score in zip(pages, scores, strict=True) if score == max(scores)]
    if sheet is not None:
        found = [page for page in pages if canonical(page.title) == canonical(sheet)]
    if len(found) != 1:
        raise ValueError(f"Set sheet to one of {listed(page.title for page in pages)}.")
    page = found[0]
    if len(pages) > 1:
        notes.append(f"Read the sheet {quoted(page.title)}.")
    _check_size(8 * page.max_row * page.max_column)  # empty cells take no room in the file
    if formulas := [cell.coordinate for row in page.rows for cell in row if cell.data_type == "f"]:
        page = _sheets(path, values=True)[pages.index(page)]
    if lost := [at for at in formulas if page[at].value is None and page[at].data_type == "n"]:
        raise ValueError(f"Cell {lost[0]} holds a formula but no value. Open and save the file.")
    rows = {line: list(map(_shown, row)) for line, row in enumerate(page.rows, 1)}
    for merged in page.merged_cells.ranges:  # a cell merged downwards speaks for all its rows
        for line, column in merged.left:
            rows[line][column - 1] = rows[merged.min_row][column - 1]
    return rows


def _sheets(path: Path, values: bool) -> list[Any]:
    """Open a workbook, with either its formulas or their stored values."""
    from openpyxl import load_workbook

    try:
        with ZipFile(path) as archive, warnings.catch_warnings(action="ignore"):  # about styles
            _check_size(sum(part.file_size for part in archive.infolist()))
            pages = load_workbook(path, data_only=values).worksheets
    except (BadZipFile, LookupError, OSError, SyntaxError, TypeError, zlib.error) as error:
        raise ValueError(f"It is damaged, locked or no workbook ({error}). {REMEDY}.") from None
    if all(page.dimensions == "A1:A1" for page in pages):
        raise ValueError(f"The workbook is empty, or is saved as Strict Open XML. {REMEDY}.")
    return pages


def _likeness(page: Any, expected: list[str]) -> tuple[bool, int]:
    """Score a sheet by its first full row alone, as a codebook lists the names downwards."""
    top = page.iter_rows(max_row=min(page.max_row, 30), values_only=True)
    header = max(top, key=lambda row: sum(cell is not None for cell in row[1:]))
    names = set(map(canonical, header)) & set(map(canonical, expected))
    return page.sheet_state == "visible" and min(page.max_row, page.max_column) > 1, len(names)


def _shown(cell: Any) -> Any:
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))  # 7, shown as 007
    if isinstance(cell.value, bool):
        return str(cell.value).upper()
    return "" if cell.value is None else cell.value


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"Unpacked, it takes more than {MAX_BYTES // 10**6} MB. Save fewer rows.")
