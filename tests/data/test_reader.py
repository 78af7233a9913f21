import struct
import tracemalloc

import matio
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st

from neuroevo import NeuroevoError
from neuroevo.common import limits
from neuroevo.data.files import FileOptions, read_table

VALUES = [[0.5, -1.25], [2.0, 3e-5], [-4.75, 1500.5], [6.5, 7.0]]
BODY = "0.5,-1.25\n2,3e-5\n-4.75,1500.5\n6.5,7\n"
CLEAN = "u,y\n" + BODY
EUROPEAN = CLEAN.translate(str.maketrans(",.", ";,"))
BLANKS = BODY.replace(",", "  ")
NAN = np.nan


def numbers(path, columns=("u", "y"), **options):
    table = read_table(path, columns, FileOptions(**options))
    return table.numbers_at([table.position(column) for column in columns])


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def each_line(form, header):
    return header + "\n" + "".join(form.format(line) + "\n" for line in BODY.splitlines())


NAMED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "blanks": "  u   y\n" + BLANKS,
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "decimal commas and blanks": EUROPEAN.replace(";", " "),
    "quoted decimal commas": "".join(f'"{x}"\n'.replace(";", '","') for x in EUROPEAN.split()),
    "separator line": "sep=;\n" + EUROPEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR and padding": CLEAN.replace("\n", "\r "),
    "no last line end": CLEAN.strip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + "  \n",
    "empty rows round the data": ",\nu,y\n,\n" + BODY + ",\n,\n",
    "titles": "Pump test\nExported 2024-01-31, rig 7\n\n" + CLEAN,
    "title with an open quote": '"Pump test\n"\n5" pipe\n' + CLEAN,
    "details with numbers": "Rate,100\n2024,12\n" + CLEAN,
    "units": "u,y\nm/s,°C\n" + BODY,
    "one unit": "u,y\n,V\n" + BODY,
    "the unit 1": each_line("{},3,4", "u,y,a,b\n1,V,V,V"),
    "names over two rows": "Input,Output\n" + CLEAN,
    "commented header": "# u y\n" + BLANKS,
    "commented header with no space": "#" + CLEAN,
    "years among the names": each_line("{},1.5,2.5,3.5", "u,y,2020,2021,2022"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the data alone": each_line("{},", "u,y"),
    "case and spaces": ' U , "Y" \n' + BODY.replace(",", " , "),
    "text and dates": each_line('31/01/2024 10:00,"a, ""b""\nc",{}', "when,note,u,y"),
    "index": each_line("1,{}", ",u,y"),
    "totals": each_line("a,{}", "name,u,y") + "Total,4.25,1506.25\n",
    "closing remark": CLEAN + "\nEnd of file\n",
    "totals under any labels": each_line("7,{}", "k,u,y") + "Summe,4.25,1506.25\n\nStd dev,4,650\n",
    "totals among names": each_line("a,{}", "name,u,y") + "Moyenne,1.06,376.56\nN,4,4\n",
    "quantiles": each_line("7,{}", "k,u,y") + "mean,1,376\n50%,1.25,3.5\nmax,6.5,1500.5\n",
    "a label after the numbers": each_line("{},", "u,y,note") + "1.0625,376.56,Mittel\n",
    "totals with no label": CLEAN + "4.25,1506.25\n",
    "totals between blanks": "k u y\n1 " + "1 ".join(BLANKS.splitlines(True)) + "Std dev 4 650\n",
    "a long closing remark": CLEAN + "Stopped, by hand, at noon\n",
    "comments between rows": CLEAN.replace("\n2,", '\n# pump on, 5" pipe, 1,2\n//off\n2,'),
    "cells that look like comments": each_line('#1,"a\n# b",{}', "id,note,u,y"),
    "R's row names": '"u","y"\n' + "".join(f'"r{n}",{x}\n' for n, x in enumerate(BODY.split())),
    "R's row numbers": "u y\n"
    + "".join(f"{n} {x}" for n, x in enumerate(BLANKS.splitlines(True), 1)),
    "thousands commas": CLEAN.replace("1500.5", '"1,500.5"'),
    "thousands points": EUROPEAN.replace("1500", "1.500"),
    "thousands spaces": EUROPEAN.replace("1500", "1\u00a0500"),
    "accountants' negatives": CLEAN.replace("-1.25", "(1.25)").replace("-4.75", "4.75-"),
    "minus sign": CLEAN.replace("-1", "\u22121"),
    "Fortran exponent": CLEAN.replace("3e-5", "3.0D-05"),
}
UNNAMED = {
    "commas": BODY,
    "byte-order mark": "\ufeff" + BODY,
    "blanks": BLANKS,
    "padded tabs": "".join(f"  {u:.7e}\t  {y:.7e}\t\n" for u, y in VALUES),
    "title": "Dryer test\t\n\t\n" + BODY.replace(",", "\t"),
    "title of three words": "My dryer test\n" + BLANKS,
    "as Octave saves": "# Created by Octave 9.2.0\n# name: x\n# rows: 4\n# columns: 2\n" + BLANKS,
}


@pytest.mark.parametrize("form", NAMED)
def test_each_form_gives_the_clean_numbers(form, saved):
    assert numbers(saved(NAMED[form])).tolist() == VALUES


@pytest.mark.parametrize("form", UNNAMED)
def test_columns_with_no_header_go_by_number(form, saved):
    path = saved(UNNAMED[form])
    assert numbers(path, [0, 1]).tolist() == VALUES
    assert read_table(path, [0, 1]).header == ()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["y (°C)", "µ", "Größe", "€/m²"])
def test_names_survive_the_usual_encodings(encoding, name, saved):
    assert numbers(saved(f"u,{name}\n{BODY}".encode(encoding)), ["u", name]).tolist() == VALUES


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst", "zip", "tar.gz"])
def test_a_compressed_file_is_unpacked(suffix, tmp_path):
    pd.DataFrame(VALUES, columns=["u", "y"]).to_csv(tmp_path / f"a.csv.{suffix}", index=False)
    assert numbers(tmp_path / f"a.csv.{suffix}").tolist() == VALUES


@pytest.mark.parametrize("units", ["", "\nsecond,Volt,Volt,Volt", "\nsecond,Volt,Ampere,Watt"])
def test_channels_that_are_named_by_numbers_go_by_those_names(units, saved):
    path = saved(each_line("1e-4,{},9.5", "x-axis,2,3,4" + units))
    assert numbers(path, ["2", "3"]).tolist() == VALUES


def test_numbers_alone_are_names_above_a_row_of_units(saved):
    assert numbers(saved("2,1\nV,V\n" + BODY), ["2", "1"]).tolist() == VALUES


def test_ids_that_turn_from_numbers_to_words_are_no_footer(saved):
    rows = "".join(f"{'A' * (n > 20)}{n},{n % 7},{n % 5}\n" for n in range(99))
    assert len(numbers(saved("id,u,y\n" + rows))) == 99


def test_a_last_row_with_a_name_of_its_own_is_data(saved):
    text = "name,u,y\n" + "".join(f"pump {n},{row}\n" for n, row in enumerate(BODY.split()))
    assert numbers(saved(text)).tolist() == VALUES


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    values=st.lists(st.tuples(*[st.floats(-1e12, 1e12)] * 2), min_size=2, max_size=30),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", " ."]),
    title=st.sampled_from(["", "Rig 7\n\n"]),
    units=st.booleans(),
    line_end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
def test_any_numbers_survive_any_mixture_of_forms(
    tmp_path_factory, values, marks, title, units, line_end
):
    text = "u,y\n" + "m,V\n" * units + "".join(f"{u!r},{y!r}\n" for u, y in values)
    path = tmp_path_factory.getbasetemp() / "mixture.csv"
    text = title + text.translate(str.maketrans(",.", marks))
    path.write_bytes(text.replace("\n", line_end).encode())
    np.testing.assert_allclose(numbers(path), values, rtol=1e-11, atol=1e-300)


def test_a_file_large_enough_for_threads_keeps_every_row(saved):
    text = '"Rig 7"\n"u","y"\n' + BODY * 300_000
    np.testing.assert_array_equal(numbers(saved(text)), np.tile(VALUES, (300_000, 1)))


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("u,y\n,1\n2,NaN\n,\n3,4\n", "uy", [[NAN, 1], [2, NAN], [NAN, NAN], [3, 4]]),
        ("u;y\n0,5;n/a\n ;1,5\n2,5;3\n", "uy", [[0.5, NAN], [NAN, 1.5], [2.5, 3]]),
        ("y\n1.5\n2.5\n\n3.5\n", "y", [[1.5], [2.5], [NAN], [3.5]]),
    ],
)
def test_an_empty_cell_keeps_its_place(text, columns, expected, saved):
    np.testing.assert_array_equal(numbers(saved(text), list(columns)), expected)


@pytest.mark.parametrize(
    ("content", "message", "options", "first_row"),
    [
        ("u\ty\n1,234\t2\n3,456\t4\n", "problem.decimal=comma", {"decimal": "comma"}, [1.234, 2]),
        ("u\ty\n1,234\t2\n3,456\t4\n", "thousands=comma", {"thousands": "comma"}, [1234, 2]),
        ("u,y\n1,-\n3,4\n", "problem.missing=", {"missing": "-"}, [1, NAN]),
        ("u,y\n1,inf\n3,4\n", "problem.missing=inf", {"missing": "inf"}, [1, NAN]),
        ("1,0\n0.5,2\n3,4.5\n", "header=true", {"header": False}, [1, 0]),
        ("0,1\n0.5,2\n3,4.5\n", "problem.header=true", {"header": True}, [0.5, 2]),
        ("0,1\n0.5,2\n3,4.5\n", "problem.header=true", {"header": False}, [0, 1]),
        ("words\n" * 500 + CLEAN, "problem.skip_rows=", {"skip_rows": 500}, VALUES[0]),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_doubt_names_the_setting_that_settles_it(content, message, options, first_row, saved):
    with pytest.raises(NeuroevoError, match=message):
        numbers(saved(content), [0, 1])
    np.testing.assert_array_equal(numbers(saved(content), [0, 1], **options)[0], first_row)


def test_a_number_may_stand_for_no_value(saved):
    read = numbers(saved("u,y\n1,-999.0\n3,4\n"), missing=[-999])
    np.testing.assert_array_equal(read, [[1, NAN], [3, 4]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\nu,y\nm,V\n1,2\n\n3,about 4\n5,6\n", "row 7, column 'y' holds 'about 4'"),
        ("u,y\n#DIV/0!,1.5\n" + BODY, "row 2, column 'u' holds '#DIV/0!'"),
        (CLEAN + BODY * 200 + "1,x\n", "row 806, column 'y' holds 'x'"),
        ("u,y\n1,2\n# a\n3,x\n5,6\n", "row 4, column 'y' holds 'x'"),
        (CLEAN + CLEAN, "row 6, column 'u' holds 'u'"),
        ("u,y\n0,5,1,5\n2,5,3,5\n", "Row 2 has 4 cells for 2 columns"),
        (CLEAN + BODY * 200 + "1,2,3\n", "Row 806 has 3 cells for 2 columns"),
        ("u y z\n1 2 3\n4 5\n6 7 8\n", "Row 3 has 2 cells for 3 columns"),
        ("u y flow rate\n1 2 3\n4 5 6\n", "4 words for 3 columns"),
        ("u,y\n1,0,5\n2,1,5\n", "Row 2 has 3 cells for 2 columns"),
        ("u,y,y\n1,2,3\n", "2 columns named 'y'"),
        ("u,level,\n1,2,\n", "no column 'y'. Choose from 'u', 'level', or"),
        (BODY, "no header was found"),
        ("u,y\n", "No numbers"),
        ("", "No numbers"),
        ("NUMPY\0\n" + BODY, "no format that is read"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_fault_is_named_with_its_place(text, message, saved):
    with pytest.raises(NeuroevoError, match=message) as refusal:
        numbers(saved(text))
    assert "\n" not in str(refusal.value)


def test_rows_that_are_passed_over_are_noted(saved):
    first, last = read_table(saved("u,y\nERR,ERR\n" + BODY + "Stopped\n"), ["u"]).notes
    assert "'ERR, ERR'" in first and "'Stopped'" in last
    assert read_table(saved(NAMED["titles"]), ["u"]).notes == ()


def workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_gives_the_sheet_that_has_the_columns(tmp_path):
    rows = [["Pump test"], [], [None, "U", "y"], [None, "m", "V"], *([None, *r] for r in VALUES)]
    path = workbook(tmp_path / "a.XLSX", Notes=[["hello"]], Other=[["a"], [1]], Data=rows)
    assert numbers(path).tolist() == VALUES
    workbook(path, First=rows, Second=[["u", "y"], ["1,5", 2], [3, "x"]])
    with pytest.raises(NeuroevoError, match=r"'First', 'Second'.*problem.sheet="):
        numbers(path)
    assert numbers(path, sheet=0).tolist() == VALUES
    assert numbers(path, ["u"], sheet="second").tolist() == [[1.5], [3]]
    with pytest.raises(NeuroevoError, match="row 3, column 'y' holds 'x'"):
        numbers(path, sheet="Second")


def test_older_and_open_workbooks_and_text_under_their_suffix_are_read(tmp_path, saved):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for row, cells in enumerate([["u", "y"], *VALUES[:2], [], *VALUES[2:], ["Gesamt", 1506.25]]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(tmp_path / "a.xls")
    pd.DataFrame(VALUES, columns=["u", "y"]).to_excel(tmp_path / "a.ods")
    for path in (tmp_path / "a.xls", tmp_path / "a.ods", saved(CLEAN, "text.xls")):
        assert numbers(path).tolist() == VALUES


def test_a_sheet_keeps_rows_of_missing_values_and_reports_a_failed_formula(tmp_path):
    pd.DataFrame({"u": [1, NAN, NAN, 3], "y": [4, NAN, NAN, 6]}).to_excel(
        tmp_path / "a.xlsx", index=False
    )
    np.testing.assert_array_equal(numbers(tmp_path / "a.xlsx"), [[1, 4], *[[NAN] * 2] * 2, [3, 6]])
    workbook(tmp_path / "a.xlsx", Data=[["u", "y"], [1, 2], [], [3, "#DIV/0!"], [5, 6]])
    with pytest.raises(NeuroevoError, match="row 4, column 'y' holds '#DIV/0!'"):
        numbers(tmp_path / "a.xlsx")


def test_parquet_keeps_an_even_clock_that_is_its_index(tmp_path):
    frame = pd.DataFrame({"y": [0.5, 1.5]}, index=pd.RangeIndex(10, 50, 20, name="ms"))
    frame.to_parquet(tmp_path / "a.parquet")
    assert numbers(tmp_path / "a.parquet", ["ms", "y"]).tolist() == [[10, 0.5], [30, 1.5]]


def test_parquet_keeps_nulls_and_its_index(tmp_path):
    frame = pd.DataFrame({"u": [0.5, 1.5], "y": pd.array([None, 3], "Int64"), "note": "a"})
    frame.set_index("u").to_parquet(tmp_path / "a.parquet")
    np.testing.assert_array_equal(numbers(tmp_path / "a.parquet"), [[0.5, NAN], [1.5, 3]])


def test_matlab_vectors_matrices_and_structs_are_columns(tmp_path):
    values = np.array(VALUES)
    u, y = values.T
    variables = {"u": u, "y": y[:, None], "Ts": 0.1, "m": values, "s": {"y": y}, "note": "text"}
    scipy.io.savemat(tmp_path / "a.mat", variables)
    for columns in (["u", "y"], ["m[0]", "m[1]"], ["u", "s.y"]):
        assert numbers(tmp_path / "a.mat", columns).tolist() == VALUES


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_a_workspace_gives_simulink_signals_and_tables_whatever_else_it_holds(version, tmp_path):
    u, y = np.array(VALUES).T[:, :, None]
    signals = np.array([[(u, "valve"), (y, "level")]], [("values", object), ("label", object)])
    variables = {
        "out": {"time": np.arange(4.0)[:, None], "signals": signals},
        "T": pd.DataFrame({"a": u[:, 0], "b": y[:, 0]}),
        "image": np.zeros((2001, 2001), np.uint8),
        "longer": np.zeros(100_000, np.uint8),
        "cube": np.zeros((2, 2, 2)),
    }
    path = tmp_path / "a.mat"
    matio.save_to_mat(path, variables, version=version)
    by_place = [f"out.signals[{n}].values" for n in (0, 1)]
    for columns in (by_place, ["valve", "level"], ["T.a", "T.b"]):
        assert numbers(path, columns).tolist() == VALUES


def test_an_object_of_unknown_class_does_not_stop_a_matlab_file(tmp_path):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    scipy.io.savemat(tmp_path / "a.mat", dict(zip("uy", np.transpose(VALUES), strict=True)))
    names = b"".join(element(1, name) for name in (b"port", b"java", b"java.io.File"))
    opaque = element(6, struct.pack("<II", 17, 0)) + names + element(14, b"")
    with (tmp_path / "a.mat").open("ab") as file:
        file.write(element(14, opaque))
    assert numbers(tmp_path / "a.mat").tolist() == VALUES


@pytest.mark.parametrize(
    ("name", "start"), [("a.xlsx", "PK\3\4"), ("a.parquet", "PAR1"), ("a.mat", ""), ("a.gz", "")]
)
def test_a_damaged_file_is_explained(name, start, saved):
    with pytest.raises(NeuroevoError, match=r"cannot be read .* Save it again"):
        numbers(saved(start + CLEAN, name))


@pytest.mark.parametrize(
    ("width", "rows", "what"),
    [(limits.MAX_COLUMNS + 1, 2, "columns"), (1, limits.MAX_ROWS + 1, "rows")],
)
def test_a_file_past_a_limit_is_refused_before_it_is_read(width, rows, what, saved):
    path = saved((",".join("1" * width) + "\n") * rows)
    tracemalloc.start()
    try:
        with pytest.raises(NeuroevoError, match=f"Too many {what}"):
            read_table(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
