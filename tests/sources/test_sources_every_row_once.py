"""Each row of a file is one row of the table: none is swallowed, doubled or made up."""

import csv
import gzip
import io
import json
import lzma
import re
from contextlib import suppress
from decimal import Decimal
from random import Random
from unittest import mock

import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import hushstat as hs
from hushstat.backends.duckdb import DuckDBSession
from hushstat.compile.parsing import as_text
from hushstat.errors import InputError
from hushstat.sources import delimited, lines
from hushstat.sources.header import find_header
from hushstat.sources.options import ReadOptions
from hushstat.sources.paths import would_match
from tests.sources.reading import CLEAN, ROWS, read

IDS = {"customer": as_text}
OTHERS = "".join(f"{i},Oslo,fine\n" for i in range(1, 20))
STRAY = {
    "closed by inches": f'90,Oslo,"so good\n{OTHERS}91,Oslo,a screen of 15"\n',
    "ditto marks": f'90,Oslo,"\n{OTHERS}91,Oslo,"\n',
    "in the next row": f'{OTHERS}90,Oslo,"\n91,Oslo,"\n',
    "in a middle column": f'90,"Oslo,a\n{OTHERS}91,Rome",b\n{OTHERS}',
    "in the first column": f'"90,Oslo,a\n{OTHERS}91",Rome,b\n',
    "beside a short row": f'89,Oslo\n90,Oslo,"a\n{OTHERS}91,Oslo,b"\n',
    "beside a proper cell": f'90,"Paris, TX","a\n{OTHERS}91,Oslo,b"',
}


def count_rows(source, **options):
    with DuckDBSession() as session:
        return len(session.fetch(session.open(source, ReadOptions(**options), []).query.select())["one"])


@pytest.mark.parametrize(("suffix", "end"), [(".csv", "\n"), (".csv.gz", "\r\n"), (".csv", "\r")])
@pytest.mark.parametrize("rows", STRAY.values(), ids=STRAY)
def test_two_stray_quotes_do_not_swallow_the_rows_between(tmp_path, rows, suffix, end):
    content = f"customer,city,note\n{rows}".replace("\n", end).encode()
    (path := tmp_path / f"t{suffix}").write_bytes(gzip.compress(content) if "gz" in suffix else content)
    with pytest.raises(InputError, match="look like rows"):
        read(path, IDS)


@pytest.mark.parametrize(
    "other", ["{},Oslo,ok", "{},Oslo", "{}, Oslo, ok", "user{},Oslo,", "so good,{},Oslo"]
)
@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ('bob7,Oslo,"hi', 'bob7,Oslo,bye"'),
        ('7,"Oslo,hi', '7,Oslo",bye'),
        ('"5 stars,7,Oslo', 'tv 40",7,Oslo'),
        ('7,Oslo,"hi\n' + "7,Oslo,well, then\nso\n" * 50 + "7", '7,Oslo,bye"'),
    ],
)
def test_whoever_wrote_the_quotes_cannot_make_many_rows_pass_for_prose(saved, other, opening, closing):
    lines = ["customer,city,note", opening, *map(other.format, range(12)), closing, ""]
    with pytest.raises(InputError, match="look like rows"):
        read(saved("\n".join(lines)), IDS)


@pytest.mark.parametrize(
    "note",
    [
        json.dumps(dict.fromkeys("abcdefghijklmnop", 1), indent=1),
        "Dear Ann, it came late\nand, to be frank, broken.\nPlease send another.\n" * 30,
    ],
)
def test_a_long_text_is_one_cell(tmp_path, note):
    pd.DataFrame({"customer": [1, 2], "note": [note, "x"]}).to_csv(tmp_path / "t.csv", index=False)
    assert read(tmp_path / "t.csv", IDS) == [("1",), ("2",)]


@pytest.mark.parametrize("before", [0, 1, 3])
@pytest.mark.parametrize(
    "note", ["Good.\nThanks, Ann", "12 High St\n62701 Springfield, IL, USA", "a\n\nb\nc, d\ne", "one\n", "\n"]
)
def test_text_of_several_lines_is_one_cell(tmp_path, note, before):
    with (path := tmp_path / "t.csv").open("w", newline="") as file:
        middle = [f"m{i}" for i in range(before)]
        csv.writer(file).writerows([["customer", *middle, "note"], [1, *middle, note], [2, *middle, "x"]])
    assert read(path, IDS) == [("1",), ("2",)]


def test_stray_quotes_are_found_where_a_space_follows_each_comma(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        f"customer,city,note\n{OTHERS}{STRAY['closed by inches']}".replace(",", ", ")
    )
    with pytest.raises(InputError, match="look like rows"):
        read(path, IDS)


@pytest.mark.parametrize(
    "note", ["Great shop.\nFast, cheap, friendly", "Flat 2\n12, rue de la Paix, Paris", "a\nb, c, d\ne, f, g"]
)
@pytest.mark.parametrize("ids", [("ann", "bob"), ("1", "2")])
def test_prose_with_as_many_commas_as_a_row_is_one_cell(tmp_path, ids, note):
    with (path := tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["customer", "stars", "note"], [ids[0], 5, note], [ids[1], 4, "x"]])
    assert read(path, IDS) == [(one,) for one in ids]


def test_a_workbook_s_cell_may_hold_what_looks_like_rows(tmp_path):
    pd.DataFrame({"customer": [1], "note": ["a\n2,b\n3,c"]}).to_excel(tmp_path / "t.xlsx", index=False)
    assert read(tmp_path / "t.xlsx", IDS) == [("1",)]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_the_header_of_a_file_that_was_appended_is_no_row(tmp_path, mark):
    (path := tmp_path / "t.csv").write_text((mark + CLEAN) * 2 + "5,city,,\n", "utf-8")
    assert read(path) == [*ROWS, *ROWS, ("5", "city", None, None)]
    assert count_rows(path, header_rows=1) == 9


@pytest.mark.parametrize(
    "text",
    [
        "a, b\nx, 1\n",
        "a  ,b  \nx  ,1  \n",
        "a\n\u20ac1\n",
        ",a,\n1,2,\n",
        " a , b \n x , 1 \n",
        "\ta\t,b\t\nx,1\n",
    ],
)
def test_any_header_may_be_repeated(saved, text):
    assert count_rows(saved(text * 3), header_rows=1) == 3


@pytest.mark.parametrize("again", ["City,Customer,Pay", "\ufeffcity,customer,wage"])
def test_a_header_that_is_repeated_in_another_order_is_refused(saved, again):
    with pytest.raises(InputError, match="repeats its header in another order"):
        read(saved(f"customer,city,pay\n1,Oslo,5\n{again}\nOslo,2,5\n"), IDS)


@pytest.mark.parametrize("names", ["smoker", "smoker,drinker", "smoker,Option 2"])
def test_ticked_boxes_are_not_dropped_for_being_like_the_header(saved, names):
    path = saved(f"{names}\n" * 4 + names.replace("er", "es"))
    table = hs.protect(path, one_row_per_person=True)
    for asked in (table, table.group_by("smoker")):
        with pytest.raises(InputError, match="has a row like its header"):
            asked.agg(hs.count()).publish()
    assert count_rows(path, column_names=names, header_rows=1) == 4


def test_a_count_drops_no_rows_for_being_like_the_first(saved):
    with pytest.raises(InputError, match="has a row like its header"):
        count_rows(saved("f,yes\n" * 5 + "m,1\n" * 5))


def test_a_pattern_takes_in_a_table_that_was_written_as_a_folder(tmp_path):
    (tmp_path / "b.csv").mkdir()
    for name in ("a.csv", "b.csv/part-0.csv", "b.csv/_SUCCESS"):
        (tmp_path / name).write_text(CLEAN, "utf-8")
    assert read(tmp_path / "*.csv") == ROWS * 2
    assert would_match(tmp_path / "*.csv", tmp_path / "b.csv" / "result.csv")


@pytest.mark.parametrize("columns", [pd.DataFrame({"customer": [5, 5]}).to_dict(), {"customer": {1, 2}}])
def test_a_column_is_no_mapping_or_set(columns):
    with pytest.raises(InputError, match="must be a list"):
        read(columns, IDS)


def test_neither_a_hard_link_nor_an_unfinished_attempt_doubles_a_file(tmp_path):
    (tmp_path / "_temporary").mkdir()
    for path in (tmp_path / "a.csv", tmp_path / "_temporary" / "a.csv"):
        path.write_text(CLEAN, "utf-8")
    (tmp_path / "b.csv").hardlink_to(tmp_path / "a.csv")
    assert read(tmp_path) == read(tmp_path / "**" / "*.csv") == read(tmp_path / "_temporary" / "*") == ROWS


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_json_around_a_table_is_not_one_row(tmp_path, orient):
    pd.DataFrame({"customer": [1, 2, 3]}).to_json(path := tmp_path / "t.json", orient=orient)
    with pytest.raises(InputError, match="would count as one row"):
        count_rows(path)
    with pytest.raises(InputError, match=r"would count as one row|no column 'customer'"):
        read(path, IDS)


@pytest.mark.parametrize(
    ("line", "cause"),
    [("[1, 2]", "no object"), ("null", "no object"), ('{"customer": {"a": 1}}', "cannot name a person")],
)
def test_json_that_is_no_record_of_a_person(tmp_path, line, cause):
    (path := tmp_path / "t.jsonl").write_text('  {"customer": "{1}", "tags": []}\n{"customer": 2}\n')
    assert read(path, IDS) == [("{1}",), ("2",)]
    path.write_text(f"{path.read_text()}{line}\n")
    with pytest.raises(InputError, match=cause):
        read(path, IDS)


def test_a_json_file_may_leave_a_key_out_but_not_rename_it(tmp_path):
    roles = IDS | {"city": as_text}
    (tmp_path / "a.json").write_text(json.dumps({"customer": 1, "city": "Oslo"}))
    (tmp_path / "b.json").write_text(json.dumps({"Customer": 2}))
    assert read(tmp_path, roles) == [("1", "Oslo"), ("2", None)]
    (tmp_path / "b.json").write_text(json.dumps({"customer": 2, "town": "Rome"}))
    with pytest.raises(InputError, match=r"b\.json has no column 'city'"):
        read(tmp_path, roles)


def test_a_json_record_cannot_hold_one_key_in_two_letter_cases(tmp_path):
    (path := tmp_path / "t.jsonl").write_text('{"customer": 1, "Customer": 2}')
    with pytest.raises(InputError, match="more than one column named"):
        read(path, IDS)


def test_a_link_to_a_file_that_is_gone_is_not_passed_over(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN, "utf-8")
    (tmp_path / "b.csv").symlink_to(tmp_path / "unmounted" / "b.csv")
    for source in (tmp_path, tmp_path / "*.csv"):
        with pytest.raises(InputError, match=r"b\.csv is a link to a file that is gone"):
            read(source)


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".xlsx"])
@pytest.mark.parametrize("label", [["Total", None], ["total", "all"], [None, "Grand Total:"]])
def test_a_row_of_totals_is_no_person(tmp_path, suffix, label):
    frame = pd.DataFrame([["a", "x", 1], [*label, 3], [None] * 3], columns=["name", "team", "pay"])
    save = pd.DataFrame.to_excel if suffix == ".xlsx" else pd.DataFrame.to_csv
    table = hs.protect(path := tmp_path / f"t{suffix}", one_row_per_person=True)
    save(frame, path, index=False)
    for asked in (hs.count(), hs.sum("pay")):
        with pytest.raises(InputError, match="looks like a row of totals"):
            table.agg(asked).publish()
    save(frame[::-1], path, index=False)
    assert table.agg(hs.count()).publish().receipt["id"] == 1


def test_a_row_of_totals_may_be_filtered_out_by_its_own_column(tmp_path):
    (path := tmp_path / "t.csv").write_text("Name,team,pay\na,x,1\nTotal,,1\nb,y,2\nTotal,,2\n")
    table = hs.protect(path, one_row_per_person=True)
    for other in ("team <> 'Total'", "name <> 'a'", "name <> 'Total' OR pay > 0"):
        with pytest.raises(InputError, match="looks like a row of totals"):
            table.sql(f"SELECT COUNT(*) FROM t WHERE {other}")
    assert table.sql("SELECT COUNT(*) FROM t WHERE name <> 'Total'").receipt["id"] == 1


@pytest.mark.parametrize("labels", [("Subtotal", "Total"), ("Total", "Average"), ("Total", "Std dev of pay")])
def test_each_row_of_a_footer_must_be_filtered_out(saved, labels):
    table = hs.protect(
        saved("name,pay\na,1\nb,2\n{},3\n{},3\n".format(*labels)), one_row_per_person=True, name="t"
    )
    for one, other in (labels, labels[::-1]):
        with pytest.raises(InputError, match=f"{other!r} at the end"):
            table.sql(f"SELECT COUNT(*) FROM t WHERE name <> '{one}'")
    assert table.sql(f"SELECT COUNT(*) FROM t WHERE name NOT IN {labels}").receipt["id"] == 1


def test_a_category_called_total_may_come_last(tmp_path):
    (path := tmp_path / "t.csv").write_text("replacement,days\nTotal,4\nTotal,3\nPartial,2\nTotal,5\n")
    asked = hs.protect(path, one_row_per_person=True).agg(hs.count())
    assert asked.publish().receipt["id"] == 1
    path.write_text("name,days\na,4\nTotal,4\nb,2\nTotal,2\nTotal,6\n")
    with pytest.raises(InputError, match="looks like a row of totals"):
        asked.publish()


@pytest.mark.parametrize("space", ["\u00a0", "\t", "\x0c", "\u3000"])
def test_another_row_s_line_end_does_not_decide_which_rows_are_blank(saved, space):
    text = f"a\nx\n{space}\n{space}\n"
    assert count_rows(saved(text + "y\r\n")) == count_rows(saved(text)) + 1


@pytest.mark.parametrize("note", ["Source: the till", "Figures for May are not final"])
def test_a_note_under_a_sheet_is_no_person(tmp_path, note):
    frame = pd.DataFrame({"customer": ["Ann Lee", "Total", note], "pay": [1, 1, None]})
    frame.to_excel(path := tmp_path / "t.xlsx", index=False)
    for opening in (count_rows, lambda path: read(path, IDS)):
        with pytest.raises(InputError, match="looks like a note"):
            opening(path)


def test_a_stream_s_text_files_and_a_closed_folder_are_refused(tmp_path, monkeypatch):
    (inner := tmp_path / "inner").mkdir()
    for folder in (tmp_path, inner):
        (folder / "a.csv").write_text(CLEAN, "utf-8")
    with monkeypatch.context() as patch:  # the superuser may read any folder
        patch.setattr("os.access", lambda path, _: "inner" not in str(path))
        for source in (tmp_path, tmp_path / "**" / "*.csv"):
            with pytest.raises(InputError, match="Cannot read the folder"):
                read(source)
    (inner / "_spark_metadata").mkdir()
    with pytest.raises(InputError, match="unfinished rows"):
        read(tmp_path)


@pytest.mark.parametrize(
    "end",
    [
        "Total,,3\nPage 1,,",
        "Total,,3\nAverage,,1.5",
        "Total,all,3\nVariance,all,1.5",
        "Total,,3\nAs of,May,",
        "Source: till, May",
        "Total,,3\nSource: till, May, 2024",
        '"Source: a, b\nand c",,',
        "3,Total,3",
        ",Source: the till,",
    ],
)
def test_totals_and_notes_are_found_in_any_column_and_above_other_lines(saved, end):
    table = hs.protect(saved(f"name,team,pay\n1,a,1\n2,b,2\n{end}\n"), one_row_per_person=True)
    with pytest.raises(InputError, match=r"looks like a (note|row of totals)"):
        table.agg(hs.count()).publish()


def test_a_long_name_is_no_note_and_spaces_keep_no_quotes(saved):
    path = saved('customer,pay\n  "a ""b""",1\nMaria de los Angeles Garcia,\n')
    assert read(path, IDS) == [('a "b"',), ("Maria de los Angeles Garcia",)]


def test_arrow_streams_that_were_joined_and_periods_of_pandas_are_refused(tmp_path):
    with pa.ipc.new_stream(path := tmp_path / "t.arrows", pa.schema({"customer": "int64"})) as stream:
        stream.write(pa.table({"customer": [1]}))
    assert read(path, IDS) == [("1",)]
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(InputError, match="goes on after its table"):
        read(path, IDS)
    frame = pd.DataFrame({"customer": [1], "month": pd.period_range("2024-01", periods=1, freq="M")})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_feather(tmp_path / "t.feather")
    pytest.importorskip("deltalake").write_deltalake(tmp_path / "delta", frame)
    for name in ("t.parquet", "t.feather", "delta"):
        assert read(tmp_path / name, IDS) == [("1",)]
        with pytest.raises(InputError, match="holds periods"):
            read(tmp_path / name, {"month": as_text})


@pytest.mark.parametrize("row", ["2,Rome,1,234.50,", '2,  "Paris",1,234.50,'])
def test_a_split_value_is_not_hidden_by_an_empty_last_cell(saved, row):
    for rows in (["1,Oslo,5,", row], [row, "1,Oslo,5"]):
        with pytest.raises(InputError, match=f"Line {2 + rows.index(row)} of .* more cells"):
            read(saved("\n".join(["customer,city,pay,note", *rows, ""])), IDS)


def test_every_row_may_end_in_a_separator(saved):
    path = saved("customer,city\n1,Oslo,\n,,,,\ncustomer,city\n2,,\n")
    assert read(path, IDS | {"city": as_text}) == [("1", "Oslo"), ("2", None)]


def test_a_quoted_cell_in_the_last_row_is_no_total(saved):
    table = hs.protect(saved('test,value\nSugar,1\n"Cholesterol, total",2\n'), one_row_per_person=True)
    assert table.agg(hs.count()).publish().receipt["id"] == 1


def test_a_public_table_that_is_joined_to_a_result_may_end_in_a_total(saved):
    census = hs.public(saved("sex,pop\nf,1\nTotal,2\n"))
    text = "SELECT pop, n FROM (SELECT sex, COUNT(*) AS n FROM t GROUP BY sex) r JOIN c ON r.sex = c.sex"
    table = hs.protect({"sex": ["f"]}, one_row_per_person=True, name="t")
    assert len(table.sql(text, tables={"c": census}, groups=["f"])) == 1


def test_an_inch_mark_at_the_end_makes_no_note_of_the_rows(saved):
    assert len(read(saved('customer,note\n1,a b c d e f g\n2,TV 55"\n'), IDS)) == 2


def test_a_partition_that_is_named_like_a_backup_is_refused(tmp_path):
    for name in ("site=a", "site=a.bak"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "t.csv").write_text(CLEAN, "utf-8")
    with pytest.raises(InputError, match="could be a backup"):
        read(tmp_path)


@pytest.mark.parametrize("header", ["customer\xa0,city\xa0", "\xa0customer,\xa0city ", "customer,city\u3000"])
def test_a_repeated_header_with_other_spaces_is_nobody(saved, header):
    assert len(read(saved(f"{header}\n1,Oslo\n{header}\n2,Rome\n"), IDS)) == 2


def test_a_folder_s_backups_are_skipped(tmp_path):
    for name in ("a.csv", "a.csv~", "a.csv.bak"):
        (tmp_path / name).write_text(CLEAN, "utf-8")
    assert read(tmp_path) == ROWS


@pytest.mark.parametrize(
    "rows", ["a,1,2\nPrinted on demand,1,2\n", "source:web,1,\nsource:app,1,\n", "a,1,2,\nb,\n"]
)
def test_rows_that_are_only_a_little_like_notes_or_split_values_are_read(saved, rows):
    assert len(read(saved("customer,pay,tax\n" + rows), IDS)) == 2


SPLIT_AT = 8_000_000  # the byte at which the engine's second thread would begin


def test_one_person_s_quoted_text_makes_no_rows_where_a_thread_would_begin(tmp_path):
    rows = [["me", 1, "w" * (SPLIT_AT // 5 + 9) + "\n" * (i == 4)] for i in range(5)]
    rows.append(["me", 1, ",1,x\n" + "\n".join(f"ghost{i},1,y" for i in range(50))])
    with (path := tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([["customer", "pay", "note"], *rows])
    with pytest.raises(InputError, match="joins 51 lines"):
        read(path, IDS)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(
    ("end", "cells"), [("\n", ['"', ",", '"",', ", a"]), ("\n\n", ["a"]), ("\r\n\r\n", ["a", "bb"])]
)
def test_no_row_is_lost_or_refused_between_threads(tmp_path, monkeypatch, end, cells, quoting):
    monkeypatch.setattr(delimited, "MAX_LINE_BYTES", 60)  # by which the engine sizes a thread's share
    records = delimited._records
    monkeypatch.setattr(delimited, "_records", lambda *a, **k: f"{records(*a, **k)[:-1]}, buffer_size = 960)")
    random = Random(0)
    rows = [[f"'+{i}", *("".join(random.choices(cells, k=3)) for _ in "ab")] for i in range(5000)]
    with (path := tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator=end, quoting=quoting).writerows([["customer", "a", "b"], *rows])
    assert read(path, IDS) == [(row[0][1:],) for row in rows]  # without the guard against formulas


def test_a_transport_file_of_two_data_sets_or_half_of_one_is_refused(tmp_path):
    path = tmp_path / "t.xpt"
    pyreadstat.write_xport(pd.DataFrame({"customer": [1.0, 2.0]}), path, file_format_version=5)
    assert len(read(path, IDS)) == 2
    whole = path.read_bytes()
    for content, cause in ((whole + whole[240:], "several data sets"), (whole[:-70], "cut off")):
        path.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            read(path, IDS)


@pytest.mark.parametrize("end", [",\n", ","])
def test_a_json_list_that_breaks_off_is_refused(saved, end):
    with pytest.raises(InputError, match="cut off"):
        read(saved(f'[{{"customer": 1}}, {{"customer": 2}}{end}', "t.json"), IDS)


@pytest.mark.parametrize(
    "text", ['v,customer\r\n"a","1"\n",",2\r\nc,3\r\n', "customer,role\n\n1,customer\n2,a\n3,b\n"]
)
def test_odd_line_ends_and_an_empty_row_are_no_cause_to_refuse(saved, text):
    assert read(saved(text), IDS) == [("1",), ("2",), ("3",)]


@given(st.lists(st.sampled_from(["a", "é,", "\n", "\r", "\r\n", " ", '"']), max_size=12), st.integers(1, 9))
def test_lines_are_seen_alike_wherever_a_chunk_ends(tmp_path_factory, pieces, chunk):
    top, text = "Title\r\n\r\ncustomer,b\r\n", "".join(pieces)
    (path := tmp_path_factory.mktemp("lines") / "t.csv").write_bytes(f"\ufeff{top}{text}".encode())
    with mock.patch.object(lines, "_CHUNK_BYTES", chunk):
        seen = lines.lines_below(path, find_header(top, ["customer"], ReadOptions(), "t"))
    assert seen[:2] == (len(re.findall("[^\r\n]+", text)), '"' in text)
    assert seen.may_mislead >= bool(re.search('\n\r\n[^\r\n]|  "', f"\n{text}"))
    assert seen.may_mislead <= bool(re.search('\n\r\n[\r\n]*[^\r\n]|  "', f"\n{text}"))


@pytest.mark.parametrize("space", ["", " ", "   "])
def test_a_quote_opens_a_cell_after_any_spaces(saved, space):
    notes = ["Paris, TX", "one\ntwo, three\nfour, five", 'a,  "b"', ' "c"']
    rows = "".join(
        f'{i},{space}"{note.replace(chr(34), 2 * chr(34))}"{space}\n' for i, note in enumerate(notes)
    )
    assert read(saved(f"customer,note\n{rows}"), {"note": as_text}) == [(note.strip(),) for note in notes]


def test_a_tab_before_a_quote_is_refused_unless_it_is_inside_a_cell(saved):
    assert len(read(saved('customer,note\n1,"a,\t""b"""\n'), IDS)) == 1
    with pytest.raises(InputError, match="tab before a quote"):
        read(saved('customer,note\n1,\t"a\n2,b"\n'), IDS)


@pytest.mark.parametrize("added", ['"2",  "x"\r\n', '"2","x"\n'])
def test_another_row_does_not_decide_whether_empty_quotes_are_a_row(saved, added):
    text = 'a,b\n"1",  "x"\n"",  ""\n'
    assert count_rows(saved(text + added)) == count_rows(saved(text)) + 1


def test_a_short_row_does_not_make_a_count_read_the_others_as_one_column(saved):
    text = 'a,b\n1,"x\ny"\n'
    assert count_rows(saved(text)) == 1
    with pytest.raises(InputError, match="most rows have one"):
        count_rows(saved(f"{text}2\n"))


def test_an_appended_export_that_lacks_a_column_is_refused(saved):
    with pytest.raises(InputError, match="in another order"):
        read(saved("customer,city,job\n1,Oslo,cook\ncustomer,job\n2,cook\n"), IDS)


def test_one_json_file_around_its_table_is_found_among_others(saved):
    saved('[{"a": 1}, {"a": 2}]', "d/a.json")
    with pytest.raises(InputError, match="one object"):
        count_rows(saved('{"data": [{"a": 3}, {"a": 4}]}', "d/b.json").parent)


@pytest.mark.parametrize(
    "text",
    [
        ",customer,order\n0,ann,1\n,order,customer\n0,2,ann\n",
        '\ufeff"customer","order"\n"ann","1"\n\ufeff"order","customer"\n"2","ann"\n',
        "customer,a,b\nann,1,2\nx,customer,a\n3,ann,1\n",
        "shop,customer,pay\na,ann,1\ncustomer,order,pay\nann,2,3\n",
    ],
)
def test_a_reordered_header_is_found_after_an_index_or_a_mark(saved, text):
    with pytest.raises(InputError, match="in another order"):
        read(saved(text), IDS)


@pytest.mark.parametrize(
    "text",
    [
        'customer,a\n"7","a"\n\ufeff"ann","b"\n"8","c"\n',
        "customer,prefers,email,phone\n7,email,email,\nann,phone,,phone\n8,,,\n",
        "customer,role,age\n7,admin,31\nann,customer,\n8,customer,4\n",
    ],
)
def test_a_mark_before_a_quote_or_a_value_like_a_name_is_read(saved, text):
    assert read(saved(text), IDS) == [("7",), ("ann",), ("8",)]


@pytest.mark.parametrize("pattern", ["*/a.csv", "**/*.csv"])
def test_a_pattern_does_not_pass_over_a_link_to_a_folder_that_is_gone(saved, tmp_path, pattern):
    saved("customer\n1\n", "sales/2024/a.csv")
    (tmp_path / "sales" / "latest.log").symlink_to("rotated")
    assert len(read(tmp_path / "sales" / pattern, IDS)) == 1
    (tmp_path / "sales" / "2023").symlink_to("unmounted")
    with pytest.raises(InputError, match="is gone"):
        read(tmp_path / "sales" / pattern, IDS)


NESTED = [{"m": 'say "hi", ok'}, {"m": 'say "hi" , ok'}, {"m": json.dumps({"a": "b", "c": ["d", "e"]})}]


def as_spark_writes(note):
    return '"' + note.replace("\\", "\\\\").replace('"', '\\"') + '"'


def as_r_writes(note):
    return '"' + note.replace('"', '\\"') + '"'


def as_php_writes(note):
    return '"' + re.sub(r'(?<!\\)"', '""', note) + '"'


def as_python_writes(note):
    csv.writer(line := io.StringIO(), escapechar="\\", doublequote=False).writerow([1, note])
    return line.getvalue()[2:-2]


@pytest.mark.parametrize("written", [as_spark_writes, as_r_writes, as_php_writes, as_python_writes])
@example(notes=[['"', "\n7,", "\n7,"], ['5" nail']])
@given(
    notes=st.lists(st.lists(st.sampled_from(['"', "\\", '\\"', ",", "\n", "\n7,"])), min_size=1, max_size=3)
)
@example(notes=[['\\"', "\n7,", "\n7,"], ['"']])
def test_text_with_backslashes_before_its_quotes_makes_up_no_row(tmp_path_factory, written, notes):
    path = tmp_path_factory.mktemp("escaped") / "t.csv"
    path.write_text("customer,note\n" + "".join(f"1,{written(''.join(note))}\n" for note in notes))
    with suppress(InputError):
        assert read(path, IDS) == [("1",)] * len(notes)


@pytest.mark.parametrize("other", ["", '2,a 27" screen\n'])
def test_a_note_written_by_spark_is_not_many_people(saved, other):
    note = as_spark_writes('a"\n' + "\n".join(f"{i},x" for i in range(300)))
    with pytest.raises(InputError, match="quotes doubled"):
        read(saved(f"customer,note\n{other}1,{note}\n{other}"), IDS)


@pytest.mark.parametrize("note", ["C:\\dir\\", '{"a": "x\\"y"}', "well, :\\", *map(json.dumps, NESTED)])
def test_a_standard_file_may_have_a_backslash_before_a_quote(tmp_path, note):
    with (tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([("customer", "note"), (1, note), (2, "b")])
    assert read(tmp_path / "t.csv", {**IDS, "note": as_text}) == [("1", note), ("2", "b")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Customer,Order No\n1,50\norder_no,customer\n51,1\n", "another order"),
        ("ts,customer,order,note\n1,1,50,a\ntime,order,customer,comment\n1,51,1,a\n", "another order"),
        ("customer,amount\n1,5\ncustomer;amount\n1;12,50\n", "another separator"),
    ],
)
def test_an_appended_export_of_another_layout_is_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(text), IDS)


def test_rows_that_end_in_their_separator_are_not_split_at_a_decimal_comma(saved):
    with pytest.raises(InputError, match="could be separated by"):
        read(saved("7;12,50;\n7;13,50;\n"), IDS, column_names="customer,amount")


@pytest.mark.parametrize("name", ["José", "Nicolà"])
def test_a_folder_in_two_encodings_does_not_double_its_people(tmp_path, name):
    (tmp_path / "a.csv").write_text(f"customer\n{name}\nZoë\n", "cp1252")
    assert len(read(tmp_path, IDS, encoding="cp1252")) == 2
    (tmp_path / "b.csv").write_text(f"customer\n{name}\n", "utf-8")
    with pytest.raises(InputError, match="some rows are in UTF-8"):
        read(tmp_path, IDS, encoding="cp1252")


def test_linked_files_in_two_partitions_are_not_taken_for_one(tmp_path):
    one, other = (tmp_path / f"customer={i}" / "t.parquet" for i in (1, 2))
    one.parent.mkdir(), other.parent.mkdir()
    pd.DataFrame({"answer": [1]}).to_parquet(one)
    other.hardlink_to(one)
    with pytest.raises(InputError, match="links to one file"):
        read(tmp_path, IDS)


def test_one_record_does_not_decide_whether_the_others_are_results(tmp_path):
    (tmp_path / "a.json").write_text('{"format_version": 1, "customer": 1, "rows": [{"customer": 5}]}')
    (tmp_path / "b.json").write_text('{"format_version": 1, "customer": 2, "rows": null}')
    with pytest.raises(InputError, match="mixes results"):
        read(tmp_path, IDS)


def test_a_name_that_the_engine_would_take_for_another_file_s_is_refused(tmp_path):
    (tmp_path / "s\\x?.csv").write_text(CLEAN, "utf-8")
    with pytest.raises(InputError, match="backslash"):
        read(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "SELECT k, COUNT(*) FROM t GROUP BY k",
        "SELECT k || '', COUNT(*) FROM t GROUP BY 1",
        "SELECT COUNT(*) FROM t WHERE CAST(k AS TEXT) = '123456789012345001'",
        "SELECT COUNT(*) FROM t JOIN g USING (k)",
    ],
)
def test_long_decimal_keys_do_not_merge(text):
    keys = pa.array([Decimal(123456789012345001), Decimal(123456789012345003)], pa.decimal128(38, 10))
    table = hs.protect(pa.table({"id": [1, 2], "k": keys}), "id", name="t")
    with pytest.raises(InputError, match="would merge as keys"):
        table.sql(text, tables={"g": hs.public({"k": ["123456789012345001"]})})


@pytest.mark.parametrize("text", ["customer,note\n1,a\r2\r3\n4,b\n", "customer\n1\r2\r3\n4\n"])
def test_a_carriage_return_that_pandas_left_unquoted_makes_up_no_row(saved, text):
    with pytest.raises(InputError, match="carriage return"):
        read(saved(text), IDS)


def test_the_row_names_of_r_are_not_taken_for_ids(saved):
    with pytest.raises(InputError, match="more cells"):
        read(saved('"customer"\t"note"\n"1"\t7\t""\n"2"\t7\t""\n'), IDS)


def test_commas_in_every_row_leave_tabs_the_separator(saved):
    assert read(saved("1\t59.9,10.7,12\n2\t5,1,2\n"), IDS, column_names="customer,place") == [("1",), ("2",)]


def test_a_ruled_line_is_nobody(saved):
    assert read(saved("customer,city\n--------,----\n--a,Oslo\n"), IDS) == [("--a",)]


def test_a_backup_is_refused_in_a_folder_that_a_pattern_matches(tmp_path):
    (folder := tmp_path / "t.csv" / "site=a.bak").mkdir(parents=True)
    (folder / "t.csv").write_text(CLEAN, "utf-8")
    with pytest.raises(InputError, match="could be a backup"):
        read(tmp_path / "*.csv")


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("xz", lzma.compress)])
def test_damage_late_in_a_compressed_file_is_refused(saved, suffix, compress):
    rows = "".join(f"{number}\n" for number in Random(1).sample(range(10**15), 40_000)).encode()
    second = bytearray(compress(rows))
    second[10:14] = b"\xff" * 4
    with pytest.raises(InputError, match="Cannot read"):
        read(saved(compress(b"customer\n" + rows) + second, f"t.csv.{suffix}"), IDS)


@pytest.mark.parametrize("number", [7, "7"])
def test_ids_as_bytes_are_refused_beside_ids_as_numbers(number):
    one, other = (hs.protect(pa.table({"id": [own]}), "id", name="t") for own in (number, b"\x07\x00"))
    with pytest.raises(InputError, match="others bytes"):
        one.sql("SELECT COUNT(*) FROM t JOIN u USING (id)", tables={"u": other})


@pytest.mark.parametrize(
    "ids",
    [
        ("'+4712", "+4712"),
        (b"\xab\x01", "AB01"),
        (12.1, "12.10"),
        (12.1, "12,1"),
        (47, "+47"),
        ("47.0", "+47"),
        ("::1", "::1/32"),
    ],
)
def test_an_id_that_another_table_writes_in_its_own_way_is_refused(ids):
    one, other = (hs.protect(pa.table({"id": [own]}), "id", name=n) for own, n in zip(ids, "ab", strict=True))
    with pytest.raises(InputError, match="two spellings"):
        one.union(other).agg(hs.people()).publish()


def test_an_escaped_quote_is_seen_in_a_cell_after_a_space(saved):
    with pytest.raises(InputError, match="quotes doubled"):
        read(saved('customer, note\n1, "a\\"\n2,x\n3,x"\n'), IDS)


def test_a_file_that_is_named_like_the_pattern_hides_no_others(saved):
    saved(CLEAN, "a.csv")
    with pytest.raises(InputError, match="both a file and a pattern"):
        read(saved(CLEAN, "*.csv"))
