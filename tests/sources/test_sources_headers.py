"""Whatever one person's row holds, it does not move the header, and it hides nobody else's row."""

import zipfile
from contextlib import nullcontext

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
        alone = find_header(top + "\n", wanted, ReadOptions(), "t")
        assert (header.names, header.separator, header.lines) == (alone.names, alone.separator, alone.lines)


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
        assert "could be on line" in str(error) or "most rows have one" in str(error)
    else:
        assert abs(counts[0] - counts[1]) <= 1


def test_a_person_s_note_may_be_a_column_s_name(saved):
    rows = [f"{i},Oslo,ok,\n" for i in range(30)]
    rows[20] = "20,Oslo,customer,\n"
    assert len(read(saved("customer,city,note\n" + "".join(rows)), {"customer": as_text})) == 30


def test_a_title_that_is_the_one_wanted_name_is_not_taken_for_the_header(saved):
    with pytest.raises(InputError, match="could be on line 1 or 2"):
        read(saved("City,,\nid,city,pay\n1,Oslo,2\n"), CITY)


@pytest.mark.parametrize(
    "top",
    [
        "City,All,Year,2024\n\nid,city,pay",
        "City,All,Year,All\nid,city,pay",
        "City,All\nYear,2024\nid,city,pay",
        "City,All,Year,All\n\nid,city,q1",
        "City,All,Sorted,\n,,,\nid,city,pay,\n0,Rome,1,checked",
    ],
)
def test_a_title_of_any_width_that_holds_the_wanted_name_is_not_taken_for_the_header(saved, top):
    with pytest.raises(InputError, match="could be on line 1 or"):
        read(saved(f"{top}\n1,Oslo,2\n"), CITY)


def test_no_row_chooses_the_separator_of_a_single_column(saved):
    assert read(saved("city\nOslo,\na;b|c\td\n"), CITY) == [("Oslo,",), ("a;b|c\td",)]


def test_a_merged_label_is_in_each_row_and_a_merged_number_is_refused(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    for row in (["city", None, "id", "year"], ["Oslo", None, 1, 2024], [None, None, 2, None], [None] * 4):
        book.active.append(row)
    book.active.merge_cells("A2:B4")
    book.active.merge_cells("D2:D3")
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


@pytest.mark.parametrize(
    "added", ["2,Rome,a;b;c,d\n", "1,a;b;c\n" * 120, '1,Rome,"' + "a;b;c\n" * 1100 + '"\n']
)
def test_no_person_chooses_the_separator_of_a_file_without_a_header(saved, added):
    rows, names = "1,Oslo,a;b\n" * 5, "id,city,tags"
    assert read(saved(rows), CITY, column_names=names) == [("Oslo",)] * 5
    with pytest.raises(InputError, match="cells"):
        read(saved(added + rows), CITY, column_names=names)


def test_a_row_that_names_the_columns_of_a_joined_table_is_not_the_header():
    text = "id,year,note\n1,2024,x\nid,era,year\n"
    for person in ("id", None):
        with pytest.raises(InputError, match="could be on line 1 or 3"):
            find_header(text, ["id", "year", "era"], ReadOptions(), "t", person=person)


def test_a_title_may_name_a_column_if_the_person_s_is_known():
    header = find_header("Year,2024\nid,year\n1,2024\n", ["id", "year"], ReadOptions(), "t", person="id")
    assert header.names == ("id", "year")


ENDS = st.sampled_from(["\n", "\r\n", "\r"])
TITLES = st.sampled_from(
    ["", "Sales", '"Sales" report', '"Sales","2024"', '5" pipes', '"a""b"', ' "a" ', "a;b,c"]
)


@given(
    st.lists(st.tuples(TITLES, ENDS).map("".join), max_size=3),
    st.sampled_from(["pay", '"pay"', '"net" pay', 'net "pay"', '"net\npay"', '"a""b"', ' "pay"']),
    st.sampled_from(",;\t|"),
    st.tuples(ENDS, ENDS),
)
def test_no_title_or_line_end_loses_the_rows(tmp_path_factory, titles, name, separator, ends):
    table = f"city{separator}{name}{ends[0]}" + f"Oslo{separator}1{ends[1]}" * 3
    (path := tmp_path_factory.mktemp("titled") / "t.csv").write_bytes(("".join(titles) + table).encode())
    # Under another line end, a lone CR may be a part of someone's text.
    with pytest.raises(InputError, match="carriage return") if ends[0] != ends[1] == "\r" else nullcontext():
        assert read(path, CITY) == [("Oslo",)] * 3


def test_given_names_with_a_decimal_comma(saved, tmp_path):
    named = {"column_names": "city,pay", "decimal": ","}
    assert read(saved('a,b\nOslo,"1,5"\n'), CITY, header_rows=1, **named) == [("Oslo",)]
    assert read(saved('"Os\rlo";1,5\n'), CITY, **named) == [("Os\rlo",)]
    book = openpyxl.Workbook()
    book.active.append(["Oslo", 1.5])
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx", CITY, **named) == [("Oslo",)]


def test_a_value_may_be_a_column_s_name_beside_an_unnamed_index(saved):
    assert read(saved(",city,note\n0,Oslo,City\n"), CITY) == [("Oslo",)]


def test_a_title_that_holds_the_person_column_s_name_is_not_taken_for_the_header(saved):
    with pytest.raises(InputError, match="could be on line 1 or 2"):
        read(saved("Sorted by,customer\ncustomer,amount\n1,5\n"), {"customer": as_text})


def test_one_given_name_does_not_make_a_whole_line_the_id(saved):
    with pytest.raises(InputError, match=r"gives 1 name, but .* has 3 columns"):
        read(saved("1,Oslo,5\n1,Oslo,6\n"), {"customer": as_text}, column_names="customer")


def test_an_empty_header_row_does_not_cost_the_first_person(saved):
    with pytest.raises(InputError, match="an empty row in its header"):
        read(saved("city,pay\n,\nOslo,1\n"), CITY, header_rows=2)


def test_a_workbook_s_column_may_be_named_like_a_formula(tmp_path):
    book = openpyxl.Workbook()
    for row in (["@handle", "pay"], ["@ann", 1]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx", {"@handle": as_text}) == [("@ann",)]


def test_the_first_value_may_be_its_column_s_name(saved):
    assert read(saved("sex,city\nf,city\n"), CITY) == [("city",)]
