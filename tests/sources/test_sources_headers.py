"""Whatever one person's row holds, it does not move the header, and it hides nobody else's row."""

import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushstat.compile.parsing import as_text
from hushstat.errors import InputError
from hushstat.sources.header import find_header
from hushstat.sources.options import ReadOptions
from tests.sources.reading import read

CITY = {"city": as_text}
CELLS = st.sampled_from(["", "", "Oslo", "1", "city", "City", "note", "a;b", "city;note"])
LINES = st.lists(CELLS, min_size=1, max_size=4).map(",".join)
TOPS = st.sampled_from(
    ["city", "city,note", "city,note,,", "city,,,", ",city", "Sales\n\ncity,note", "Sales,,\ncity,,"]
)


@settings(max_examples=300)
@given(TOPS, st.lists(LINES, max_size=14), st.sampled_from([["city"], ["city", "note"]]))
def test_no_row_becomes_the_header_that_names_the_columns(top, rows, wanted):
    wanted = [name for name in wanted if name in top]
    try:
        header = find_header("\n".join([top, *rows, ""]), wanted, ReadOptions(), "t")
    except InputError as error:
        assert "could be on line" in str(error)
    else:
        assert header == find_header(top + "\n", wanted, ReadOptions(), "t")


@settings(max_examples=300)
@given(TOPS, st.lists(LINES, max_size=14), LINES, st.integers(0, 14))
def test_one_more_row_moves_a_count_by_one_at_most(top, rows, added, place):
    def count(rows):
        lines = [*top.split("\n"), *rows]
        header = find_header("\n".join([*lines, ""]), [], ReadOptions(), "t", only_counted=True)
        return sum(bool(line.strip(",")) for line in lines[header.lines :])

    try:
        counts = count(rows), count([*rows[:place], added, *rows[place:]])
    except InputError as error:
        assert "could be on line" in str(error)
    else:
        assert abs(counts[0] - counts[1]) <= 1


def test_a_person_s_note_may_be_a_column_s_name(saved):
    rows = [f"{i},Oslo,ok,\n" for i in range(30)]
    rows[20] = "20,Oslo,customer,\n"
    assert len(read(saved("customer,city,note\n" + "".join(rows)), {"customer": as_text})) == 30


def test_a_title_that_is_the_one_wanted_name_is_not_taken_for_the_header(saved):
    with pytest.raises(InputError, match="could be on line 1 or 2"):
        read(saved("City,,\nid,city,pay\n1,Oslo,2\n"), CITY)


def test_no_row_chooses_the_separator_of_a_single_column(saved):
    assert read(saved("city\nOslo,\na;b|c\td\n"), CITY) == [("Oslo,",), ("a;b|c\td",)]


def test_a_merged_label_is_in_each_row_and_a_merged_number_is_refused(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    for row in (["city", "id", "year"], ["Oslo", 1, 2024], [None, 2, None]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.active.merge_cells("C2:C3")
    book.save(path)
    assert read(path, CITY) == [("Oslo",)] * 2
    with pytest.raises(InputError, match="'year' has a number merged over several rows"):
        read(path, {"year": as_text})


def test_a_merged_label_in_an_open_document_sheet(tmp_path):
    def cell(text, how=""):
        return (
            f'<table:table-cell {how} office:value-type="string"><text:p>{text}</text:p></table:table-cell>'
        )

    twice, space = 'table:number-columns-repeated="2"', "urn:oasis:names:tc:opendocument:xmlns"
    rows = [
        cell("a") + cell("b") + cell("city"),
        cell("x", twice) + cell("Oslo", 'table:number-rows-spanned="2"'),
        cell("y", twice) + "<table:covered-table-cell/>",
        cell("z", twice) + cell("Rome"),
    ]
    spaces = " ".join(f'xmlns:{name}="{space}:{name}:1.0"' for name in ("office", "table", "text"))
    with zipfile.ZipFile(path := tmp_path / "t.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", f'<manifest:manifest xmlns:manifest="{space}:manifest:1.0"/>')
        file.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="S">'
            + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    assert read(path, CITY) == [("Oslo",), ("Oslo",), ("Rome",)]


def test_no_row_chooses_the_separator_of_a_file_without_a_header(saved):
    rows, names = "1,Oslo,a;b\n" * 5, "id,city,tags"
    assert read(saved(rows), CITY, column_names=names) == [("Oslo",)] * 5
    with pytest.raises(InputError, match="could be separated by"):
        read(saved(rows + "2,Rome,a;b;c,d\n"), CITY, column_names=names)
