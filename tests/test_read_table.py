"""Files as people save them give the clean file's table, or a message that names the cause."""

import csv
import datetime
import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from eaml.datasets import EXAMPLE_TABLE, files, load, read_table
from eaml.datasets.bundled import DATA, TABLES
from tools.example_table import castings

HEADER = ["id", "seen", "weight", "income", "city", "label"]
ROWS = [
    ["007", "2024-01-13", "1.5", "1200.5", "Zürich", "yes"],
    ["008", "2024-02-01", "2.25", "35000", "Köln, Süd", "no"],
    ["009", "2024-03-05", "-3.125", "1250000.75", "Zürich", "yes"],
    ["010", "2024-04-25", "0.5", "980", "Köln, Süd", "no"],
    ["011", "2024-05-25", "10.5", "2980", "Köln, Süd", "no"],
    ["012", "2024-06-25", "7.5", "4980", "Zürich", "yes"],
]
DATA_READ = {
    "weight": [1.5, 2.25, -3.125, 0.5, 10.5, 7.5],
    "income": [1200.5, 35000, 1250000.75, 980, 2980, 4980],
    "city": [row[4] for row in ROWS],
}
LABELS = [row[5] for row in ROWS]


def as_text(rows, delimiter=",", **options):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator="\n", **options).writerows(rows)
    return file.getvalue()


CLEAN = as_text([HEADER, *ROWS])
SEMICOLONS = as_text([HEADER, *ROWS], ";").replace(".", ",")
TOP, BODY = CLEAN.split("\n", 1)


@pytest.fixture
def read(tmp_path):
    def read(content, *args, name="table.csv", **options):
        path = tmp_path / name
        if isinstance(content, Workbook):
            content.save(path := path.with_suffix(".xlsx"))
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, *args, **options)

    return read


def one_column(cells, name="x", delimiter=","):
    rows = [[cell, i % 3, "ab"[i % 2]] for i, cell in enumerate(cells)]
    return as_text([[name, "other", "label"], *rows], delimiter)


def workbook(rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return book


def typed_rows():
    return [[a, datetime.date.fromisoformat(b), float(c), float(d), *e] for a, b, c, d, *e in ROWS]


def assert_clean(table):
    assert table.data.astype(object).to_dict("list") == DATA_READ
    assert table.target.tolist() == LABELS


VARIANTS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": as_text([HEADER, *ROWS], "\t"),
    "bars": as_text([HEADER, *ROWS], "|"),
    "quoted": as_text([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed ends": CLEAN.replace("\n", "\r\n", 3),
    "empty rows": CLEAN.replace("\n009", "\n\n   \n,,,,,\n009") + ",,,,,\n\n",
    "title": "Survey, May 2024\n\n" + CLEAN,
    "padded title": "Survey,,,,,\n,,,,,\n" + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "group names": "Person,,Measures,,Place,Result\n" + CLEAN,
    "units row": f"{TOP}\n,,kg,EUR,,\n{BODY}",
    "totals": CLEAN + "Total,,19.125,1295141.25,,6\n",
    "footnote": CLEAN + "Source: the survey\n",
    "footer with a comma": CLEAN + "\nSource: the survey, May 2024\nPrinted by Ann, Leeds\n",
    "footer of single words": CLEAN + "Confidential, internal\n",
    "spaces between": as_text([HEADER, *ROWS], " "),
    "row names": as_text([HEADER, *[[i, *row] for i, row in enumerate(ROWS, 1)]], "\t"),
    "joined files": CLEAN.replace("\n010", f"\n{TOP}\n010"),
    "spaces": as_text([[f" {cell} " for cell in row] for row in [HEADER, *ROWS]]),
    "space before quote": CLEAN.replace(',"', ', "'),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "pandas index": pd.DataFrame(ROWS, [9, 70, 3, 41, 8, 5], HEADER).to_csv(),
    "decomposed accent": CLEAN.replace("ü", "u\u0308", 1),
    "invisible": CLEAN.replace("yes", "yes\0", 1).replace("no", "\u200bno\xa0", 1),
    "label case": CLEAN.replace("yes", "Yes.", 1).replace("no", "NO", 1),
    "exponent": CLEAN.replace("35000", "3.5E+04"),
    "full-width digits": CLEAN.replace("980,", "９８０,", 1),
    "minus": CLEAN.replace("-3.125", "−3.125"),
    "brackets": CLEAN.replace("-3.125", "(3.125)"),
    "trailing minus": CLEAN.replace("-3.125", "3.125-"),
    "footer with a year": CLEAN + "Source: the survey, 2024\n",
    "footer as wide as the table": CLEAN + "Made by Ann, Bo, Cy, Di, Ed, Leeds\n",
    "padded footer": CLEAN + "Printed by Ann,,,,,\n",
    "totals without a word for the label": CLEAN + "Total,,19.125,1295141.25\n",
    "thousands commas": CLEAN.replace("35000", '"35,000"').replace("1200.5", '"1,200.5"'),
    "thousands points": SEMICOLONS.replace("35000", "35.000").replace("1200,5", "1.200,5"),
    "thousands spaces": SEMICOLONS.replace("1250000", "1\u202f250\xa0000"),
    "currency": as_text([HEADER, *[[*r[:3], "$" + r[3], *r[4:]] for r in ROWS]]),
    "unit": as_text([HEADER, *[[*r[:2], r[2] + " kg", *r[3:]] for r in ROWS]]),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_way_of_saving_gives_the_same_table(read, variant):
    assert_clean(read(VARIANTS[variant], "LABEL"))


def test_gzip_and_named_encodings(read):
    assert_clean(read(gzip.compress(CLEAN.encode()), name="table.CSV.GZ"))
    for encoding in ("cp1252", "utf-16"):
        assert_clean(read(CLEAN.encode(encoding), encoding=encoding))


@pytest.mark.parametrize("name", TABLES)
def test_agrees_with_pandas_on_real_tables(name):
    table, (X, y) = read_table(DATA / f"{name}.csv"), load(name, return_X_y=True)
    np.testing.assert_allclose(table.data, X[:, np.ptp(X, axis=0) > 0], rtol=1e-14)
    np.testing.assert_array_equal(np.unique(table.target, return_inverse=True)[1], y)


def test_the_example_is_what_its_script_writes():
    assert EXAMPLE_TABLE.read_text("utf-8") == castings()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (TOP, "no rows below the header"),
        (BODY, "Row 1 looks like data"),
        ("размер,метка\n1,да\n2,нет\n".encode("cp1251"), "Found 'размер'.*encoding=cp1251"),
        (CLEAN.replace("\n009", "\nSecond half\n009"), "Row 4 has 1 cells"),
        (CLEAN.replace("1200.5", '"1200,5"').replace("1250000.75", "7"), "'1200,5'.*row 2"),
        (CLEAN.replace("yes", "AaBb").replace("no", "AABB"), "'AaBb', 'AABB'.*categorical"),
        (CLEAN.replace("7.5", "7,5"), "Row 7 has 7 cells"),
        (CLEAN.replace("0.5,980", "980"), "Row 5 has 5 cells"),
        (CLEAN.replace("Zürich,yes\n008", '"Zürich,yes\n008'), "Row 2 opens a quote"),
        (CLEAN.replace("2.25", "about 2"), "'weight'.*'about 2'.*row 3"),
        (CLEAN.replace("2.25", "inf"), "finite.*'inf'"),
        (CLEAN.replace("2.25", "1e999"), "finite.*'1e999'"),
        (CLEAN.replace("2.25", "2.25%"), "'2.25%'"),
        (CLEAN.replace("2.25", '"2,25"'), "'2,25'"),
        (CLEAN.replace("label", "result"), "No column matches target 'label'. Found 'id', 'seen'"),
        (CLEAN.replace("city", "label"), "Several columns are named 'label'"),
        (CLEAN.replace("yes", "no"), "two or more classes"),
        (CLEAN.replace("yes", "Aa").replace("no", "AA"), "'Aa', 'AA'.*categorical"),
        (one_column(["1,234", "5,678", "12,000", "9"]), "'1,234'.*decimal"),
        (one_column(["1.234", "980", "12.500", "75"]), "'1.234'.*decimal"),
        (one_column(["1.234", "5.678", "2.000", "9.111"], delimiter=";"), "'1.234'.*decimal"),
        (as_text([["x", "label"], *[[i % 3, i / 7] for i in range(30)]]), "30 different values"),
        ("a:b:label\n1:2:x\n3:4:y\n", "Found 'a:b:label'"),
    ],
)
def test_a_message_names_the_file_and_the_cause(read, content, cause):
    with pytest.raises(ValueError, match=f"^table.csv: .*{cause}"):
        read(content, "label")


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500), {"name": "table.xls"}, "Save it again"),
        (CLEAN, {"name": "table.xlsx"}, "no workbook"),
        (
            gzip.compress(CLEAN.encode())[:-9],
            {"name": "table.csv.gz"},
            "not readable text.*Compressed file ended",
        ),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "not readable text.*utf-8.*set encoding"),
        (CLEAN, {"target": "yes"}, "looks like data"),
        (CLEAN, {"delimiter": ", "}, "one character"),
        (CLEAN, {"header_row": 40}, "no rows below the header.*header_row"),
        (CLEAN, {"target": "label", "drop": "Label"}, "target, so it cannot be in drop"),
        (CLEAN, {"target": "label", "group": "label"}, "No column matches group 'label'"),
        (CLEAN, {"drop": "weight, income, city"}, "No feature is left"),
        (CLEAN.replace("income", "Weight"), {"drop": "WEIGHT"}, "More than one.*'WEIGHT'"),
    ],
)
def test_a_file_and_options_that_do_not_fit_are_explained(read, content, options, cause):
    with pytest.raises(ValueError, match=cause):
        read(content, **options)


def test_a_class_named_total_is_no_row_of_totals(read):
    assert read("label,x\nTotal,1.5\nPartial,2.5\nTotal,0.5\n").data.x.tolist() == [1.5, 2.5, 0.5]


def test_an_unclear_mark_is_settled_by_the_option_or_by_another_column(read):
    text = "x;y;label\n1.234;1;a\n5.678;2;b\n1.234;{};a\n"
    assert read(text.format(2), decimal=".").data.x.tolist() == [1.234, 5.678, 1.234]
    assert read(text.format(2), decimal=",").data.x.tolist() == [1234, 5678, 1234]
    assert read(text.format("2,5")).data.x.tolist() == [1234, 5678, 1234]
    assert read(text.format("2.5")).data.x.tolist() == [1.234, 5.678, 1.234]


def test_commas_in_the_names_of_a_semicolon_file(read):
    table = read("Length, mm;Width, mm;label\n1,5;2,5;a\n3,1;4,2;b\n0,1;7,2;b\n")
    assert table.data.to_dict("list") == {
        "Length, mm": [1.5, 3.1, 0.1],
        "Width, mm": [2.5, 4.2, 7.2],
    }


def test_a_line_break_inside_a_cell(read):
    assert_clean(read(CLEAN.replace("Köln, Süd", "Köln,\nSüd")))


def test_headers_that_are_numbers_or_absent(read):
    assert read("400,402,label\n1.5,2,a\n2.5,7,b\n0.5,3,a\n").data.shape == (3, 2)
    table = read(BODY, header_row=0)
    assert table.data["column 3"].tolist() == DATA_READ["weight"]
    assert table.target.tolist() == LABELS


def test_missing_values_stay_in_a_numeric_column_and_are_counted(read):
    cells = ["1.5", "", "NA", "?", "#DIV/0!", "n/a", "-999.0", "2"]
    table = read(one_column(cells), missing=-999)
    np.testing.assert_array_equal(table.data.x, [1.5, *[np.nan] * 6, 2])
    assert "Missing values: 6 in 'x'." in table.notes


def test_rows_without_a_label_are_left_out_and_counted(read):
    table = read(CLEAN.replace(",no\n", ",\n", 1))
    assert table.data.index.tolist() == [2, 4, 5, 6, 7]
    assert "Left out 1 of 6 rows, which have no 'label'." in table.notes


def test_labels_stay_as_they_are_spelt(read):
    labels = ["Na", "None", "yes", "007", "7", "True", "é", "猫", "$a$", "<b>", "a|b", "=1+1"] * 2
    rows = [[i / 8, label] for i, label in enumerate(labels)]
    table = read(as_text([["$x$ <b>|", "label"], *rows]))
    assert table.target.tolist() == labels
    assert list(table.data) == ["$x$ <b>|"]


def test_categorical_keeps_spellings_apart(read):
    table = read(CLEAN.replace("yes", "Aa").replace("no", "AA"), categorical="label")
    assert set(table.target) == {"Aa", "AA"}


SPREAD = np.random.default_rng(0).permutation(900)[:40].tolist()
SUBJECTS = ["Art", "Biology", "Chemistry", "Drama", "English"]
SUBJECTS += ["French", "Geography", "History", "Latin", "Maths"]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", SPREAD, "number"),
        ("x", sorted(SPREAD), "number"),
        ("x", [f"{i % 7}0%" for i in SPREAD], "number"),
        ("refractive_index", [1 + i / 1e4 for i in SPREAD], "number"),
        ("key", [i % 12 for i in SPREAD], "number"),
        ("Subject", [i % 12 for i in range(40)], "group"),
        ("subject", ["maths", "art"] * 20, "category"),
        ("lipid", SPREAD, "number"),
        ("time", [10_000 + 30 * i for i in SPREAD], "number"),
        ("x", ["0", "1"] * 19 + ["NA"] * 2, "number"),
        ("x", np.argsort(SPREAD) + 100, "identifier"),
        ("patientId", SPREAD, "identifier"),
        ("Case No.", SPREAD, "identifier"),
        ("revenue", [10**7 + 91_234 * i for i in SPREAD], "number"),
        ("x", [10**9 + 1234 * i for i in SPREAD], "number"),
        ("x", [10**9 + 1234 * i for i in sorted(SPREAD)], "number"),
        ("x", [1000 * (1 + i % 2) + i // 2 for i in np.argsort(SPREAD)], "identifier"),
        ("x", [f"{i:,}" for i in range(980, 1020)], "identifier"),
        ("Reynolds number", SPREAD, "number"),
        ("lines of code", SPREAD, "number"),
        ("has_id", [0, 1] * 20, "number"),
        ("x", [i // 2 for i in range(80)], "group"),
        ("rank", [0, *np.argsort(SPREAD)], "number"),
        ("sales_to_date", [8000 + 13 * i for i in SPREAD], "number"),
        ("steps_day", [8000 + 13 * i for i in SPREAD], "number"),
        ("bytes_at", [10**9 + 999_983 * i for i in SPREAD], "number"),
        ("subject", SUBJECTS * 4, "category"),
        ("subject", [name[:2].upper() for name in SUBJECTS] * 4, "group"),
        ("x", [f"{1974 + i // 4}Q{i % 4 + 1}" for i in range(40)], "identifier"),
        ("x", [f"PAT {i}" for i in SPREAD], "text"),
        ("x", ["1000-2000", "2000-3000"] * 20, "category"),
        ("x", ["May", "June"] * 20, "category"),
        ("x", ["10:30", "11:45"] * 20, "date"),
        ("x", ["2024-01", "2024-02"] * 20, "date"),
        ("x", ["31.01.2024", "01.02.2024"] * 20, "date"),
        ("x", ["Jan 31, 2024", "Feb 1, 2024"] * 20, "date"),
        ("date", [45000 + i for i in SPREAD], "date"),
        ("x", [f"{i:05d}" for i in SPREAD], "identifier"),
        ("x", [f"P{i}" for i in SPREAD], "identifier"),
        ("x", [f"said {i} things" for i in SPREAD], "text"),
        ("x", [f"{i % 28 + 1}/1/2024" for i in SPREAD], "date"),
        ("x", [f"{i % 3 + 1} Jan 2024" for i in SPREAD], "date"),
        ("x", [f"2024-01-0{i % 3 + 1}T10:00:00Z" for i in SPREAD], "date"),
        ("salary", [45000.25 + i for i in SPREAD], "number"),
        ("x", [f"{1000 + i}.0" for i in range(39)] + [""], "identifier"),
        ("date", [f"{20240101 + i % 9}.0" for i in SPREAD], "date"),
        ("zip", ["10115.0", "80331.0"] * 20, "category"),
        ("x", [f"{i}.0" for i in SPREAD], "number"),
        ("steps_per_day", [7000 + 9 * i for i in SPREAD], "number"),
        ("date", [20240101 + i % 9 for i in SPREAD], "date"),
        ("x", ["0", "1", "2", "3+"] * 10, "category"),
        ("x", ["1st", "2nd", "3rd", "4th"] * 10, "category"),
        ("x", ["1-2", "3-5", "6-9", "10+"] * 10, "category"),
        ("x", ["NA", "EU"] * 20, "category"),
        ("x", ["None", "None", "Mild", "None"] * 10, "category"),
        ("x", ["x", "", "", ""] * 10, "category"),
        ("zip", ["10115", "80331"] * 20, "category"),
        ("x", ["5"] * 40, "constant"),
        ("x", ["", "NA"] * 20, "empty"),
    ],
)
def test_what_a_column_is_taken_for(read, name, cells, kind):
    table = read(one_column(cells, name))
    assert table.kinds[name] == kind
    assert (name in table.data) == (kind in ("number", "category"))
    assert kind == "number" or any(repr(name) in note for note in table.notes)


def test_numeric_and_categorical_overrule_the_rules(read):
    table = read(CLEAN, numeric="ID", categorical=["seen"])
    assert table.data.id.tolist() == [7, 8, 9, 10, 11, 12]
    assert table.data.seen.tolist() == [row[1] for row in ROWS]


def test_identifiers_that_repeat_become_the_groups(read):
    text = one_column([i // 3 for i in range(36)], "patient id")
    assert read(text).groups.value_counts().tolist() == [3] * 12
    assert read(text, group=None).groups is None
    named = read(text, group="OTHER", numeric="patient id")
    assert (named.groups.nunique(), list(named.data)) == (3, ["patient id"])


@pytest.mark.parametrize("drop", ["weight, city", "[weight,city]", '["weight", "City"]'])
def test_a_list_may_come_as_text(read, drop):
    assert list(read(CLEAN, drop=drop).data) == ["income"]


@pytest.mark.parametrize(("name", "given"), [("007", 7), ("1", 1), ("TRUE", True), ("1.50", 1.5)])
def test_a_name_that_papermill_has_turned_into_a_value(read, name, given):
    assert read(CLEAN.replace("label", name), given).target.name == name
    assert name not in read(CLEAN.replace("weight", name), drop=given).data


def test_workbook_with_a_title_an_offset_and_a_sheet_of_notes(read):
    book = workbook([["Survey"], [], *[[None, *row] for row in [HEADER, *typed_rows()]]])
    book.create_sheet("About", 0).append(["made by", "the survey office"])
    book["About"].append(["year", 2024])
    assert_clean(read(book, "label"))
    assert_clean(read(book, sheet="sheet"))
    with pytest.raises(ValueError, match="Set sheet to one of 'About', 'Sheet'"):
        read(book)


def test_workbook_numbers_merged_cells_and_formulas(read):
    book = workbook([["x", "label"], [1.234, 7], [5.678, None], [2.125, True], [3.875, True]])
    book.active["B2"].number_format = "000"
    book.active.merge_cells("B2:B3")
    table = read(book)
    assert table.data.x.tolist() == [1.234, 5.678, 2.125, 3.875]
    assert table.target.tolist() == ["007", "007", "TRUE", "TRUE"]
    book.active["A3"] = "=A2*2"
    with pytest.raises(ValueError, match="A3 holds a formula"):
        read(book)


def test_new_rows_are_typed_like_the_first_table_and_all_kept(read):
    first = read(CLEAN)
    new = read("CITY;id;income;weight\nzürich;1;1;2,5\nBern;2;2;\n;3;;\n", like=first, name="n.csv")
    assert new.data.dtypes.equals(first.data.dtypes)
    np.testing.assert_array_equal(
        new.data[["weight", "income"]].T, [[2.5, np.nan, np.nan], [1, 2, np.nan]]
    )
    assert new.data.city.cat.codes.tolist() == [1, -1, -1]
    assert "'Bern'" in new.notes[1]
    with pytest.raises(ValueError, match="No column matches the feature 'income'"):
        read("city,weight\nBern,2\n", like=first, name="n.csv")


def test_one_new_row_takes_the_first_file_s_decimal_mark(read):
    new = read("weight;income;city\n1,250;2.000;Zürich\n", like=read(SEMICOLONS), name="n.csv")
    assert new.data.iloc[0].tolist() == [1.25, 2000, "Zürich"]


def test_a_first_file_of_whole_numbers_settles_no_decimal_mark(read):
    first, new = read("weight;label\n1;a\n3;b\n3;a\n"), "name;weight\nAnn;1,250\n"
    with pytest.raises(ValueError, match="'1,250' may have decimals or thousands"):
        read(new, like=first, name="n.csv")
    assert read(new, like=first, name="n.csv", decimal=",").data.weight.tolist() == [1.25]


def test_a_second_file_takes_the_point_that_the_first_was_read_with(read):
    first = read("weight,label\n11.370,a\n7.698,b\n7.698,a\n")
    new = read("weight,label\n9.125,\n12,\n", like=first, name="n.csv")
    assert new.data.weight.tolist() == [9.125, 12]


def test_a_dataframe_is_no_path():
    with pytest.raises(TypeError, match="DataFrame"):
        read_table(pd.DataFrame(ROWS))


def test_a_saved_index_that_repeats_is_no_feature(read):
    part = pd.DataFrame(ROWS, columns=HEADER)
    assert list(read(pd.concat([part, part]).to_csv()).data) == list(DATA_READ)
    assert "column 1" in read("3,1.5,a\n5,2.5,b\n3,0.5,a\n", header_row=0).data


def test_crossed_identifiers_ask_for_the_group_and_nested_ones_do_not(read):
    rows = [[i % 12, i // 5, i // 20, i / 8, "ab"[i // 5 % 2]] for i in range(240)]
    text = as_text([["nurse id", "patient id", "family id", "x", "label"], *rows])
    with pytest.raises(ValueError, match="'nurse id', 'patient id' cut across.*Set group"):
        read(text, drop="family id")
    assert list(read(text, group="patient id").data) == ["x"]
    assert read(text, drop="nurse id").groups.name == "family id"  # which keeps patients whole too


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (range(10, 410, 10), "identifier"),
        (sorted(SPREAD), "identifier"),
        (sorted(SPREAD, reverse=True), "identifier"),
        ([f"{10**9 + 1234 * i:,}" for i in sorted(SPREAD)], "identifier"),
        ([7 * (i // 4) for i in range(40)], "group"),
        ([0] * 20 + sorted(SPREAD[:20]), "number"),
        ([10**7 + 999 * i for i in SPREAD], "number"),
        (sorted(SPREAD[:20]) + sorted(SPREAD[20:]), "number"),
    ],
)
def test_whole_numbers_in_order_do_not_give_away_the_class_of_a_sorted_file(read, cells, kind):
    rows = [[cell, i % 3, "ab"[i // 20]] for i, cell in enumerate(cells)]
    assert read(as_text([["Vorgang", "other", "label"], *rows])).kinds["Vorgang"] == kind


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["9.999", "9999", "1.5"], [9.999, np.nan, 1.5]),
        (["9.999", "9,999", "1,5"], [np.nan, 9.999, 1.5]),
    ],
)
def test_a_missing_code_is_read_with_its_column_s_decimal_mark(read, cells, expected):
    table = read(one_column(cells, delimiter=";"), missing="9999")
    np.testing.assert_array_equal(table.data.x, expected)


@pytest.mark.parametrize(
    ("last", "kept"),
    [("Total,3.5,a", 4), ("Mean,3.5,b", 4), ("Total,9,3", 3), ("Mean,3,all", 3), ("Sum,,a", 3)],
)
def test_a_last_row_is_a_summary_unless_it_has_a_class_and_no_gap(read, last, kept):
    table = read(f"firm,x,label\nShell,1.5,a\nBP,2.5,b\nEni,5,a\n{last}\n")
    assert len(table.data) == kept
    assert ("Skipped as titles, remarks or totals: row 5." in table.notes) == (kept == 3)


@pytest.mark.parametrize(
    ("encoding", "names", "labels"),
    [
        ("cp1250", ["ciśnienie", "płeć"], ["mężczyzna", "kobieta"]),
        ("cp1251", ["давление", "диагноз"], ["здоров", "болен"]),
        ("cp1252", ["tamaño", "género"], ["varón", "niña"]),
        ("cp1253", ["ηλικία", "φύλο"], ["άνδρας", "γυναίκα"]),
    ],
)
def test_a_code_page_is_found_from_its_words(read, encoding, names, labels):
    table = read(as_text([names, *[[i / 4, labels[i % 2]] for i in range(20)]]).encode(encoding))
    assert (table.encoding, table.target.tolist()) == (encoding, labels * 10)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("word", ["Größe", "m²", "£", "€", "µg", "sí", "año", "naïve", "Ø", "cœur"])
def test_the_encoding_is_found_from_one_word(read, word, encoding):
    table = read(f"{word}\tlabel\r\n1.5\t{word}\r\n2.5\tno\r\n".encode(encoding))
    assert (list(table.data), table.target.tolist()) == ([word], [word, "no"])
    assert table.encoding == encoding


def test_an_accent_far_down_the_file_and_an_encoding_that_overrules(read):
    text = "x,label\n" + f"1.5,{'n' * 300}\n" * 1000 + "2.5,guéri\n"
    assert read(text.encode("cp1252")).target.iloc[-1] == "guéri"
    table = read("x,label\n1,да\n2,нет\n".encode("cp1251"), encoding="cp1251")
    assert (table.target.tolist(), table.encoding) == (["да", "нет"], "cp1251")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["CHF 12.50", "CHF 1'200.00", "CHF -3.00"], [12.5, 1200, -3]),
        (["R$ 12,50", "R$ 1.200,00", "-R$ 3,00"], [12.5, 1200, -3]),
        (["ZAR 12.50", "ZAR 7.00", "ZAR 3.25"], [12.5, 7, 3.25]),
        (["12,50 zł", "7,00 zł", "3,25 zł"], [12.5, 7, 3.25]),
        (["85 m²", "120 m²", "64 m²"], [85, 120, 64]),
        (["22.5 kg/m2", "31 kg/m2", "19 kg/m2"], [22.5, 31, 19]),
        (["850 sq ft", "1200 sq ft", "640 sq ft"], [850, 1200, 640]),
        (["€17,258", "€980", "€4,100"], [17258, 980, 4100]),
        (["12,34,567.5", "1.5", "-2"], [1234567.5, 1.5, -2]),
        (["$17,258", "$980", "$4,100"], [17258, 980, 4100]),
        (["$17,258", " $-   ", "$(4,100)", "($5)"], [17258, 0, -4100, -5]),
        (["1.200,50 €", " -   € ", "3,00 €"], [1200.5, 0, 3]),
        (["0.000000000000000000123", "0.1", "-"], [1.23e-19, 0.1, np.nan]),
    ],
)
def test_money_and_units(read, cells, expected):
    np.testing.assert_array_equal(read(one_column(cells)).data.x, expected)


@pytest.mark.parametrize("spelling", ["{}", "${}", "{} kg"])
def test_a_target_of_whole_measurements_gets_a_message(read, spelling):
    prices = np.random.default_rng(0).normal(60, 15, 1000).astype(int)
    text = as_text([["x", "price"], *[[i / 8, spelling.format(p)] for i, p in enumerate(prices)]])
    with pytest.raises(ValueError, match="target 'price'.*cut a measurement into classes"):
        read(text)
    assert read(text, categorical="price").target.nunique() == len(set(prices))


def test_many_numbered_classes_are_classes(read):
    text = as_text([["x", "label"], *[[i / 8, i % 26 + 1] for i in range(260)]])
    assert read(text).target.nunique() == 26


@pytest.mark.parametrize("nothing", ["NA", "NULL", "NaN", "n/a"])
def test_a_label_that_is_written_as_missing_is_no_class(read, nothing):
    text = CLEAN.replace(",no\n", f",{nothing}\n", 1)
    assert set(read(text).target) == {"yes", "no"}
    assert "Left out 1 of 6 rows, which have no 'label'." in read(text).notes
    assert set(read(text, categorical="label").target) == {"yes", "no", nothing}


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("row", [0, 3])
@pytest.mark.parametrize(
    "cell", ["Hi, thanks, all good\nRegards, Sales, Leeds", "so, on " * 22_000], ids=len
)
def test_any_cell_that_pandas_writes(read, cell, row, place):
    frame = pd.DataFrame({"x": np.arange(8) / 4, "label": list("ab" * 4)})
    frame.insert(place, "note", [cell if i == row else f"it is {i} of them" for i in range(8)])
    limit = csv.field_size_limit()
    table = read(frame.to_csv(index=False))
    assert table.cells.note.tolist() == frame.note.tolist()
    assert table.data.x.tolist() == frame.x.tolist()
    assert csv.field_size_limit() == limit


def test_r_s_write_table(read):
    table = read(
        '"size" "sort" "label"\n"1" 5.125 "a b" "x"\n"2" NA "6\\" pipe" "y"\n'
        '"7" 4.725 "a b" "x"\n"9" 1.375 "a b" NA\n'
    )
    np.testing.assert_array_equal(table.data["size"], [5.125, np.nan, 4.725])
    assert table.data.sort.tolist() == ["a b", '6" pipe', "a b"]
    assert (list(table.data), table.target.tolist()) == (["size", "sort"], ["x", "y", "x"])


def test_spaces_inside_cells_separate_nothing(read):
    first = read("living area;final result\n85 m²;not ill\n90 m²;very ill\n")
    assert first.data["living area"].tolist() == [85, 90]
    new = read("living area\n60 m²\n70 m²\n", like=first, delimiter=";")
    assert new.data["living area"].tolist() == [60, 70]


def test_a_footer_as_wide_as_the_table_and_a_last_row_that_is_cut_off(read):
    text = "x,label\n1.5,a\n2.5,b\n0.5,a\nSource: the survey, Leeds\n"
    assert read(text).target.tolist() == ["a", "b", "a"]
    with pytest.raises(ValueError, match="'about 2'.*row 4"):
        read("x,label\n1.5,a\n2.5,b\nabout 2,a\n")
    with pytest.raises(ValueError, match="Row 8 has 3 cells"):
        read(CLEAN + "013,2024-07-01,3.5")


def test_a_codebook_that_names_the_target_is_not_the_table(read):
    book = workbook([HEADER, *typed_rows()])
    codebook = book.create_sheet("Codebook", 0)
    for row in [["variable", "meaning"], *[[name, f"The {name}"] for name in HEADER]]:
        codebook.append(row)
    assert_clean(read(book, "label"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"schemas.openxmlformats.org/spreadsheetml/2006", b"purl.oclc.org/ooxml/spreadsheetml"),
        (b"<fill><patternFill/></fill>", b"<fill/>"),
    ],
)
def test_a_workbook_that_cannot_be_opened_gets_the_remedy(read, old, new):
    saved, changed = io.BytesIO(), io.BytesIO()
    workbook([HEADER, *ROWS]).save(saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(changed, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b" />", b"/>").replace(old, new))
    with pytest.raises(ValueError, match="Save it again as an ordinary 'Excel Workbook"):
        read(changed.getvalue(), name="table.xlsx")


def test_a_file_that_unpacks_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 50_000)
    text = CLEAN + BODY * 300
    for content, name in [
        (text, "table.csv"),
        (gzip.compress(text.encode()), "table.csv.gz"),
        (workbook([HEADER, *ROWS * 100]), "table.xlsx"),
    ]:
        with pytest.raises(ValueError, match="takes more than .* MB"):
            read(content, name=name)


def test_numbers_that_may_be_dates_or_a_count_stay_and_are_named(read):
    for name, cells in (("visit_date", [45000 + i for i in SPREAD]), ("x", sorted(SPREAD))):
        table = read(one_column(cells, name))
        assert table.data[name].tolist() == cells
        assert f"If these are dates or serial numbers, put them in drop: '{name}'." in table.notes


def test_a_last_new_row_with_nothing_but_a_name_is_kept(read):
    first = read("x,label\n1.5,a\n2.5,b\n")
    assert read("name,x\nAnn Lee,1\nBob Ray,\n", like=first).cells.name.tolist()[-1] == "Bob Ray"


def test_a_first_row_of_mostly_text_is_not_taken_for_the_header(read):
    with pytest.raises(ValueError, match="Row 1 looks like data"):
        read(as_text([[f"Ann {i}", f"note {i}", i / 2, "ab"[i % 2]] for i in range(8)]))
