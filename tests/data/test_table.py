import gzip
import zipfile

import openpyxl
import pytest

from surrolab import InputError
from surrolab.data import csv_files, data_path, read_table
from surrolab.report.escape import escape_spreadsheet_text

CLEAN_CSV = "name,site,dose,yield\nNA,0010,1.5,1200\n=b,0100,0.25,-3\nc,1000,1e-3,7.125\n"


def write_and_read(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(tmp_path / name)


def assert_expected_cells(table):
    assert table.get_text("name") == ["NA", "=b", "c"]
    assert table.get_text("site") == ["0010", "0100", "1000"]
    assert table.numbers("dose").tolist() == [1.5, 0.25, 0.001]
    assert table.numbers("yield").tolist() == [1200, -3, 7.125]


CSV_VARIANTS = {
    "clean": CLEAN_CSV,
    "semicolons and decimal commas": CLEAN_CSV.replace(",", ";").replace(".", ","),
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "Windows": "\ufeff" + CLEAN_CSV.replace("\n", "\r\n"),
    "case and spaces in headers": CLEAN_CSV.replace("name,site,dose", " Name , SITE,dose\u00a0"),
    "blank rows": CLEAN_CSV.replace("\n", "\n\n,,,\n"),
    "a title": "Trials of May\nOperator,AB\n\n" + CLEAN_CSV,
    "a padded title": "Trials of May,,,\n" + CLEAN_CSV,
    "Excel's hint": "sep=;\n" + CLEAN_CSV.replace(",", ";"),
    "trailing separators": CLEAN_CSV.replace("\n", ",\n"),
    "cp1252": CLEAN_CSV.replace("yield", "yield (µg, 20 °C)".join('""')).encode("cp1252"),
    "UTF-16": CLEAN_CSV.replace(",", "\t").encode("utf-16"),
    "an escaped formula": CLEAN_CSV.replace("=b", "'=b"),
    "a minus sign": CLEAN_CSV.replace(",-3", ",−3"),
}


@pytest.mark.parametrize("text", CSV_VARIANTS.values(), ids=CSV_VARIANTS)
def test_read_table_gives_same_cells_for_each_csv_variant(tmp_path, text):
    assert_expected_cells(write_and_read(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN_CSV.replace("\n", "\n,,mg,%\n", 1), "row 2, column 'dose': expected a number, got 'mg'"),
        (CLEAN_CSV + "Average,,0.6,401\n", "row 5, column 'name': expected data and no summary row, got 'Average'"),
        (CLEAN_CSV + "Mean,,0.6,401\nSD,,0.8,692\n", "row 5, column 'name': expected data and no summary row"),
        (CLEAN_CSV.replace("1.5", '"1,500"'), "row 2, column 'dose': expected numbers with one kind of decimal mark"),
        ("dose;yield\n1,500;1\n2,250;2\n", "row 2, column 'dose': expected numbers with one kind of decimal mark"),
        ("dose;yield\n1.500;0,5\n2;2\n", "row 2, column 'dose': expected numbers with one kind of decimal mark"),
        (CLEAN_CSV.replace("1.5", "1,5"), "row 2: more cells than the header"),
        (CLEAN_CSV.replace("0.25", ""), "row 3, column 'dose': expected a number, got an empty cell"),
        (CLEAN_CSV.replace("0.25", "inf"), "row 3, column 'dose': expected a finite number"),
        (CLEAN_CSV.replace("site", "dose"), "two columns are called 'dose'"),
        (CLEAN_CSV.replace("dose", "does"), "Did you mean 'does'"),
        (CLEAN_CSV.replace("=b", '"b'), "quotation mark"),
        ("1,2\n3,4\n", "expected a header"),
        ("\n\n", "is empty"),
        (bytes(range(256)), "not a text file"),
        ("dose,y\n85%,1\n0.9,2\n", "row 3, column 'dose': expected a percent sign"),
        ("dose,y\n1,1\nlow,2\nhigh,3\n", "got 'low'; likewise 'high' in row 4"),
    ],
)
def test_read_table_names_cause_of_invalid_or_ambiguous_input(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        write_and_read(tmp_path, text).numbers("dose")


def test_read_table_selects_sheet_or_lists_candidates(tmp_path):
    workbook, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    workbook.active.append(["Notes on the trials"])
    data = workbook.create_sheet("data")
    for row in (["Title"], [], ["name", "site", "dose", "yield"], ["NA", "0010", 1.5, 1200], ["=b", "0100", 0.25, -3]):
        data.append(row)
    data["A5"].data_type = "s"
    data.append(["c", 1000, 1e-3, 7.125])
    workbook.save(path)
    assert_expected_cells(read_table(path))
    prices = workbook.create_sheet("prices")
    prices.append(["item", "price"])
    prices.append(["salt", 2])
    workbook.save(path)
    with pytest.raises(InputError, match="'data', 'prices'"):
        read_table(path)
    assert_expected_cells(read_table(path, holding=["Dose"]))
    assert read_table(path, sheet="prices").numbers("price").tolist() == [2]


def test_read_table_finds_header_below_group_titles(tmp_path):
    (tmp_path / "t.csv").write_text("Input,Output\ntime,yield\n1,2\n")
    assert read_table(tmp_path / "t.csv", holding=["yield"]).columns == ["time", "yield"]


def test_read_table_limits_decompressed_size(tmp_path, monkeypatch):
    assert_expected_cells(write_and_read(tmp_path, gzip.compress(CLEAN_CSV.encode()), "table.csv.gz"))
    monkeypatch.setattr(csv_files, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        write_and_read(tmp_path, gzip.compress(CLEAN_CSV.encode() * 100), "table.csv.gz")


def test_data_path_finds_complete_concrete_table():
    strength = read_table(data_path("concrete")).numbers("compressive_strength")
    assert (len(strength), strength.max()) == (1030, 82.6)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,042.99", "980.5", "1,500"], [1042.99, 980.5, 1500]),
        (["1.042,99", "980,5", "1.500"], [1042.99, 980.5, 1500]),
        (["1 042,5", "1\u202f000", "2"], [1042.5, 1000, 2]),
        (["1'042.5", "1,234,567", "+2"], [1042.5, 1234567, 2]),
        (["85%", "0,5 %", "12", "0"], [85, 0.5, 12, 0]),
        (["True", "FALSE", "1"], [1, 0, 1]),
        (["1.", ".5", "1.250", "-1E−2"], [1, 0.5, 1.25, -0.01]),
    ],
)
def test_parse_numbers_reads_unambiguous_spellings(tmp_path, cells, expected):
    table = write_and_read(tmp_path, "name;x\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert table.numbers("x").tolist() == expected


@pytest.mark.parametrize("label", ["+IPTG", "-1+2", "=A1", "@home", "'+x", "'quoted'", "None", "010", "-5"])
def test_read_table_inverts_spreadsheet_escape(tmp_path, label):
    assert write_and_read(tmp_path, f"name,y\n{escape_spreadsheet_text(label)},1\n").get_text("name") == [label]


def write_workbook(path, rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(path)
    return workbook


@pytest.mark.parametrize(("number_format", "expected"), [("0.00%", 0.7), ('0.000"%"', 0.007), (r"0.000\%", 0.007)])
def test_read_table_gives_displayed_percentage(tmp_path, number_format, expected):
    workbook = write_workbook(tmp_path / "t.xlsx", [["x", "impurity"], [1, 0.007]])
    workbook.active["B2"].number_format = number_format
    workbook.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").numbers("impurity").tolist() == [expected]


def test_read_table_rejects_possible_percentages_in_open_document(tmp_path):
    text, number = (
        '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>',
        ('<table:table-cell office:value-type="{}" office:value="{}"/>'),
    )
    rows = [text.format("x") + text.format("y (%)"), number.format("float", 2) + number.format("percentage", 0.5)]
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="runs">{table}</table:table>')
    assert read_table(tmp_path / "t.ods").numbers("x").tolist() == [2]
    with pytest.raises(InputError, match=r"save it as \.xlsx"):
        read_table(tmp_path / "t.ods").numbers("y")


def test_read_table_rejects_formula_without_cached_value(tmp_path):
    write_workbook(tmp_path / "t.xlsx", [["x", "y"], [1, 2], [2, "=A3*2"]])
    table = read_table(tmp_path / "t.xlsx")
    assert table.numbers("x").tolist() == [1, 2]
    with pytest.raises(InputError, match=r"row 3, column 'y'.* a formula without a value"):
        table.numbers("y", missing=True)


def test_read_table_skips_hidden_sheet_and_stray_blank_cell(tmp_path):
    workbook = write_workbook(tmp_path / "t.xlsx", [["x", "y (%)"], [1, 2]])
    workbook.active.cell(20_000, 16_384, " ")
    hidden = workbook.create_sheet("old")
    hidden.sheet_state = "hidden"
    for row in ["x", "y"], [1, 7]:
        hidden.append(row)
    workbook.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx", holding=["y"]).numbers("y").tolist() == [2]
    assert read_table(tmp_path / "t.xlsx", sheet="old").numbers("y").tolist() == [7]


def test_read_table_stops_at_row_limit_before_malformed_end(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + "1,2\n" * 5000 + '"unclosed')
    with pytest.raises(InputError, match="limit of 100 rows"):
        read_table(tmp_path / "t.csv", max_shape=(100, 10))
