"""Neither the time of a reply nor a failure says anything about the rows, and analysts take turns."""

import gc
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from fractions import Fraction
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

import hushstat as hs
from hushstat.compile import functions, terms
from hushstat.ledger.ledger import Ledger
from hushstat.ledger.store import state_folder
from hushstat.privacy.cost import Cost
from hushstat.privacy.spender import Spender
from hushstat.privacy.totals import Totals
from hushstat.releases import computing
from hushstat.server import answers, capacity, deadlines, load, metering, prices, work
from hushstat.server.config import ServerConfig
from hushstat.server.deadlines import Deadline, Deadlines
from hushstat.server.dialect import SERVER_DIALECT, ServerDialect
from hushstat.server.engine import ServerSession
from hushstat.server.metering import MeteredSession, MeteredSpender
from hushstat.server.served import Served
from hushstat.server.statements import Extent, priced
from hushstat.server.turns import Turns
from hushstat.statistics.kinds import KINDS
from tests.server.serving import (
    PURCHASES,
    as_command,
    bearer,
    make_token,
    spent,
    write_config,
    write_purchases,
)

COUNT = "SELECT COUNT(*) AS n FROM purchases"
GROWN = "REPLACE(REPLACE(city, 'a', 'aaaaaaaaaaaaaaaa'), 'a', 'aaaaaaaaaaaaaaaa')"


class Clock:
    """The work starts at `now` and takes `taken` seconds. Sleeping takes none."""

    def __init__(self, taken=0.0, asleep=lambda: None):
        self.now, self.taken, self.asleep = 0.0, taken, asleep
        self.ends, self._started, self.load = [], None, 1

    def monotonic(self):
        self._started = self._started is not None
        return self.now + (self.taken if self._started else 0.0)

    def sleep(self, seconds):
        self.ends.append(self.taken + seconds)
        self._started = None
        self.asleep()


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(deadlines, "time", made := Clock())
    monkeypatch.setattr(deadlines, "crowding", lambda _: made.load)
    return made


@pytest.fixture
def no_worker(monkeypatch):
    """Its work is done in this process, where a test can change it."""
    monkeypatch.setattr(answers.WORKER, "run", lambda _, function, *arguments: function(*arguments))


@pytest.fixture
def same_noise(monkeypatch):
    """Once it is called, each noisy result is the one that came at that place before."""
    heard = []

    def recorded(step):
        def record(*arguments):
            heard.append(step(*arguments))
            return heard[-1]

        return record

    def replay():
        monkeypatch.setattr(Spender, "noisy", lambda *_: heard.pop(0))

    monkeypatch.setattr(Spender, "noisy", recorded(Spender.noisy))
    return replay


def test_given_the_noisy_results_one_person_moves_no_deadline(serve, folder, clock, same_noise):
    queries = (
        COUNT,
        f"{COUNT} WHERE {GROWN} LIKE '%a_a_b'",
        "SELECT AVG(amount) FROM purchases WHERE day > '2024-01-20'",
        "SELECT MONTH(day), MEDIAN(amount), COUNT(DISTINCT city) FROM purchases GROUP BY 1",
    )
    for version, extra in enumerate(
        ("", f"x,{'a' * 50_000},1,2024-01-01,x\n" + "x,a,1,2024-01-01,x\n" * 700)
    ):
        write_purchases(folder, extra)
        site, token = serve(PURCHASES.replace("2024-12", str(version))), make_token()
        assert [site.ask(token, sql).status_code for sql in queries] == [200] * 4
        same_noise()
    assert clock.ends[:4] == clock.ends[4:] and len(set(clock.ends)) == 4


def test_the_number_of_candidates_for_selection_moves_no_deadline():
    def added(candidates):
        deadline = Deadline(work.Work(shared=0, alone=0, memory=0, rows=5000))
        spender = MeteredSpender(Spender(Cost(Fraction(1), Fraction(1, 10**8))), deadline)
        spender.select("", Totals(np.ones(candidates, np.int64), 1), Fraction(1), Fraction(1, 10**8))
        return deadline.alone

    assert added(0) == added(5000) > 0


def test_a_noisy_count_bounds_the_people_that_a_deadline_allows_for(serve, monkeypatch):
    kept, seen = Deadlines.kept, []
    monkeypatch.setattr(Deadlines, "kept", lambda self, one: seen.append(one) or kept(self, one))
    serve().ask(make_token(), "SELECT city, COUNT(*) FROM purchases GROUP BY city", epsilon=100)
    assert 600 < seen[0].people < 900  # 60 scales of 2 are added, so this fails once in 1e24


def test_each_further_step_of_the_mechanism_adds_to_the_deadline(serve, clock):
    site, token = serve(PURCHASES.replace("2_000", "1_000_000")), make_token()
    # So large a value is off the first grid, and takes a second pass over the rows.
    for factor in (2, 1e20):
        site.ask(token, f"SELECT AVG(amount * {factor}) FROM purchases", epsilon=100)
    assert clock.ends[1] > 1.1 * clock.ends[0]


@pytest.mark.parametrize(("by", "groups"), [("", 1), ("GROUP BY city", 3)])
def test_a_round_of_quantiles_is_aimed_for_its_own_levels_and_groups(serve, clock, monkeypatch, by, groups):
    counted = set()
    monkeypatch.setattr(MeteredSpender, "before_aiming", lambda _, *sizes: counted.add(sizes))
    figures = "MEDIAN(amount), QUANTILE_CONT(amount, 0.9), MEDIAN(amount + 1)"
    serve().ask(make_token(), f"SELECT {figures} FROM purchases {by}", epsilon=100)
    assert counted == {(2, groups), (1, groups)}


def test_no_silence_grows_past_a_multiple_of_the_longest_query(serve, clock, monkeypatch):
    monkeypatch.setattr(metering, "_AIMING", 1e12)
    reply = serve(longest_query=5).ask(make_token(), "SELECT MEDIAN(amount) FROM purchases", epsilon=100)
    assert reply.json()["rows"] == [] and clock.ends == [pytest.approx(5 * deadlines.MOST_GROWTH)]


def test_work_that_one_core_may_have_to_do_is_not_shared_between_two(serve, clock):
    keeper = Deadlines(ServerConfig(), cores=2, memory=0)
    small, large = (Deadline(work.Work(shared=1, alone=0, memory=0, rows=n)) for n in (10**5, 10**8))
    assert keeper.seconds(small) == 1 and keeper.seconds(large) == pytest.approx(0.5, abs=0.01)
    # Without text_bytes, one value may hold all of a column's text.
    for version, setting in enumerate(("", "text_bytes = {city = 40}")):
        table = PURCHASES.replace("2_000", "1_000_000").replace("2024-12", str(version)) + setting
        serve(table).ask(make_token(), f"{COUNT} WHERE city LIKE '%a_a_b'")
    assert clock.ends[0] > 1.3 * clock.ends[1] or os.cpu_count() == 1


@pytest.mark.parametrize(
    ("part", "seconds"),
    [
        ("RANK() OVER (PARTITION BY customer ORDER BY amount + {})", 0.5),
        ("LENGTH(SPLIT_PART(city, '{}', 100))", 0.2),
    ],
)
def test_what_is_dear_to_set_up_is_allowed_for_on_a_table_of_few_rows(serve, folder, clock, part, seconds):
    """The seconds were measured on 100 rows. Windows take them only if there are rows to share out."""
    (folder / "purchases.csv").write_text("customer,city,amount,email\n1,a,1,x\n")
    site = serve(PURCHASES.replace("2_000", "100"), slowness=1)
    total = " + ".join(part.format(i) for i in range(40))
    site.ask(make_token(), f"SELECT COUNT(*) FROM (SELECT customer, {total} AS x FROM purchases) WHERE x > 0")
    assert clock.ends[0] > 2 * seconds


def test_a_statement_is_allowed_time_to_plan_each_of_its_layers():
    """Twenty took 13 ms however few the rows were, and one query can have hundreds of such statements."""
    deadline = Deadline(work.Work(shared=0, alone=0, memory=0, rows=1))
    with MeteredSession() as session:
        rows = session.keep_rows(session.dialect.select("range(1)", {"v": "1"}), deadline)
        for _ in range(20):
            rows = rows.select({"v": "v + 1"})
        session.fetch(rows)
    assert deadline.alone > 0.013


def test_the_memory_to_set_up_a_query_counts_too(serve, monkeypatch):
    """Each of these took over 2 MB on 300 rows."""
    monkeypatch.setattr(answers, "query_memory", lambda: 100e6)
    counts = ", ".join(f"COUNT(DISTINCT MONTH(day) + {i})" for i in range(50))
    inner = f"SELECT customer, COALESCE({counts}) AS x FROM purchases GROUP BY 1"
    site = serve(PURCHASES + 'types = {day = "date"}')
    assert "out of memory" in site.ask(make_token(), f"SELECT SUM(x) FROM ({inner})").text


def test_each_parser_of_dates_counts_as_memory(serve, monkeypatch):
    """These took 140 MB on 1,000 dates of many spellings."""
    monkeypatch.setattr(answers, "query_memory", lambda: 140e6)
    years = " OR ".join(f"YEAR(REPLACE(day, '#{i}', '')) = 0" for i in range(60))
    assert "out of memory" in serve().ask(make_token(), f"{COUNT} WHERE {years}").text


@pytest.mark.parametrize("call", ["MIN", "FIRST_VALUE"])
def test_text_that_a_window_repeats_is_priced_though_nothing_reads_it(serve, call):
    window = (
        f"{call}(CAST(city AS TEXT)) OVER (PARTITION BY customer ORDER BY amount ROWS UNBOUNDED PRECEDING)"
    )
    sql, table = f"SELECT COUNT(*) FROM (SELECT {window} IS NULL AS w FROM purchases) WHERE w", PURCHASES
    table = table.replace("2_000", "10_000")  # one value may have 400,000 bytes, and stand in every row
    assert "text_bytes" in serve(table).ask(make_token(), sql).json()["error"]
    assert serve(table + "text_bytes = {city = 40}").ask(make_token(), sql).status_code == 200


def test_each_column_through_each_filter_is_priced(serve, monkeypatch):
    """One took 2.5 ns for a row."""
    kept, seen = Deadlines.kept, []
    monkeypatch.setattr(Deadlines, "kept", lambda self, one: seen.append(one.work) or kept(self, one))
    site, token = serve(), make_token()
    for filters, columns in ((1, 1), (1, 21), (6, 1), (6, 21)):
        names = [f"y{i}" for i in range(columns)]
        rows = f"SELECT customer, {', '.join(f'amount > 0 AS {name}' for name in names)} FROM purchases"
        for _ in range(filters):
            rows = f"SELECT * FROM ({rows}) WHERE y0"
        site.ask(
            token, f"SELECT COUNT(*) FROM ({rows}) WHERE {' AND '.join(names)}", epsilon=filters + columns
        )
    a, b, c, d = (one.shared / one.rows for one in seen)
    assert (d - c) - (b - a) > 5 * 20 * 2 * 2.5e-9


def test_each_count_of_different_values_is_priced_for_all_the_keys_of_its_grouping(serve, monkeypatch):
    kept, seen = Deadlines.kept, []
    monkeypatch.setattr(Deadlines, "kept", lambda self, one: seen.append(one.work) or kept(self, one))
    site, token = serve(PURCHASES + 'types = {amount = "number"}'), make_token()
    for keys, count in ((1, "COUNT("), (1, "COUNT(DISTINCT "), (21, "COUNT("), (21, "COUNT(DISTINCT ")):
        by = ", ".join(f"amount + {i}" for i in range(keys))
        site.ask(
            token, f"SELECT SUM(n) FROM (SELECT {count}amount) AS n FROM purchases GROUP BY customer, {by})"
        )
    a, b, c, d = (one.shared / one.rows for one in seen)
    assert (d - c) - (b - a) > 20 * 60e-9  # as measured for a key


def test_noisy_measurements_count_as_memory_for_listed_and_selected_groups(serve, monkeypatch):
    monkeypatch.setattr(answers, "query_memory", lambda: 100e6)
    site, sql = serve(), "SELECT customer + 0, AVG(amount) FROM purchases GROUP BY 1"
    assert "out of memory" in site.ask(make_token(), sql, groups=[[i] for i in range(20_000)]).text
    one = work.Work(shared=0, alone=0, memory=0, rows=1, for_a_group=1e-6, entries=(1000,))
    most = Deadlines(ServerConfig(), cores=2, memory=10**8).most_groups(one)
    assert one.memory_for(most) <= 10**8 < one.memory_for(most + 1)


def test_an_answer_that_lacked_room_is_repeated_to_its_payer_alone(serve, monkeypatch):
    site, sql = serve(), "SELECT city || '!', COUNT(*) FROM purchases GROUP BY 1"
    first, second, third = (make_token() for _ in range(3))
    with monkeypatch.context() as patch:
        patch.setattr(Deadlines, "most_groups", lambda *_: 1)
        cut = site.ask(first, sql, epsilon=50).json()
    whole, *again = (site.ask(token, sql, epsilon=50).json() for token in (second, first, third))
    assert len(cut["rows"]) == 1 < len(whole["rows"])
    assert [one["receipt"]["id"] for one in again] == [cut["receipt"]["id"], whole["receipt"]["id"]]


def test_nothing_is_stored_or_answered_before_the_deadline(serve, clock):
    site, token, seen = serve(), make_token(), []

    def look():
        with Ledger() as ledger:
            seen.append(ledger.releases()[0].finished)
        with pytest.raises(httpx.ReadTimeout):
            site.http.get("/v1/tables", headers=bearer(token), timeout=0.3)
        seen.append("silent")

    clock.asleep = look
    assert site.ask(token, COUNT).status_code == 200
    assert seen == [False, "silent"]


def test_an_overrun_ends_at_a_doubling_and_doubles_every_deadline_for_an_hour(clock):
    keeper = Deadlines(ServerConfig(), cores=2, memory=10**9)
    for clock.now, clock.taken in ((0, 0.3), (10, 2.5), (20, 2.5), (30, 2.5), (40, 0), (3615, 0), (3625, 0)):
        with keeper.kept(Deadline(work.Work(shared=0.25, alone=0.25, memory=0, rows=1), 0.25, 0.25)):
            pass
    assert clock.ends == pytest.approx([1, 4, 4, 4, 4, 2, 1])


def test_a_deadline_allows_for_the_load_that_was_there_before_the_work(clock):
    keeper, clock.load = Deadlines(ServerConfig(), cores=2, memory=0), 5
    for clock.taken in (0.1, 4.9):
        with keeper.kept(Deadline(work.Work(shared=0, alone=1, memory=0, rows=1))):
            clock.load += 100
        clock.load = 5
    assert clock.ends == pytest.approx([5, 5])


@pytest.mark.parametrize(("waiting", "found"), [(0.9, 1), (1.1, 1), (4.8, 5)])
def test_load_is_the_time_that_passes_for_a_second_of_work(monkeypatch, waiting, found):
    clocks = SimpleNamespace(thread_time=time.thread_time, monotonic=lambda: waiting * time.thread_time())
    monkeypatch.setattr(load, "time", clocks)
    assert load.crowding(2) == found


def test_dear_queries_are_refused_before_the_charge_without_opening_a_row(serve, monkeypatch, no_worker):
    site, token = serve(PURCHASES.replace("2_000", "1_000_000"), slowness=1), make_token()
    monkeypatch.delattr(Served, "with_rows")
    copies = " || ".join(f"LOWER(city || '{i}')" for i in range(8))
    for sql, words in {
        f"{COUNT} WHERE {GROWN} LIKE '%a_a_b'": "could take",
        f"{COUNT} WHERE LENGTH({copies}) = 0": "could",
        "SELECT COUNT(*) FROM purchases p JOIN (SELECT customer, MAX(TRIM(city)) AS c FROM purchases "
        "GROUP BY customer) m USING (customer) GROUP BY m.c": "could take",
    }.items():
        reply = site.ask(token, sql)
        assert reply.status_code == 400 and words in reply.text and "Nothing was spent" in reply.text
    assert spent() == 0


def test_what_has_no_price_is_refused(serve, monkeypatch, no_worker):
    site, token = serve(), make_token()
    monkeypatch.delitem(prices.PRICES, "LOWER")
    monkeypatch.delitem(work.STATISTICS, "sum")
    for sql in (f"{COUNT} WHERE LOWER(city) = 'york'", "SELECT SUM(amount) FROM purchases"):
        assert "no bound on the time" in site.ask(token, sql).json()["error"]
    assert spent() == 0


@pytest.mark.parametrize("figure", ["COUNT(DISTINCT city)", "CORR(amount, MONTH(day) + amount)"])
def test_statistics_of_text_and_of_two_values_are_answered(serve, figure):
    reply = serve().ask(make_token(), f"SELECT {figure} AS n FROM purchases", epsilon=1000)
    assert reply.json()["rows"][0]["n"] == pytest.approx(3 if "city" in figure else 1, abs=0.3)


def test_every_statistic_has_a_price():
    assert set(work.STATISTICS) == set(KINDS)


@pytest.mark.parametrize(
    ("settings", "extra", "words"),
    [
        ("", "x,a,1,2024-01-01,x\n" * 801, "more rows than its capacity = 2_000"),
        ("", f"x,{'a' * 90_000},1,2024-01-01,x\n", 'text_bytes = {"city" = 100000}'),
        ("text_bytes = {city = 10}", f"x,{'é' * 6},1,2024-01-01,x\n", "'city' holds long text"),
        ("rows_per_person = 50", "x,a,1,2024-01-01,x\n" * 51, "set rows_per_person = 100."),
    ],
    ids=["rows", "all text", "one value", "one person"],
)
def test_a_table_that_holds_more_than_is_declared_is_not_served(serve, folder, settings, extra, words):
    write_purchases(folder, extra)
    with pytest.raises(hs.InputError) as refusal:
        serve(PURCHASES + settings)
    assert words in str(refusal.value)


def test_a_capacity_at_which_every_query_would_be_refused_is_reported_at_the_start(serve):
    with pytest.raises(hs.InputError, match=r"set longest_query to \d+ and HUSHSTAT_MEMORY to \d+GB"):
        serve(PURCHASES.replace("2_000", "100_000_000"), slowness=1)


def test_a_table_whose_sampled_people_have_too_many_rows_is_not_served(serve, folder, monkeypatch):
    write_purchases(folder, "guest,a,1,2024-01-01,x\n" * 14_000)
    monkeypatch.setattr(capacity, "in_sample", lambda _: "TRUE")
    with pytest.raises(hs.InputError, match="raise its capacity to a round number above 76_000"):
        serve(PURCHASES.replace("2_000", "20_000"))


def test_people_whose_ids_would_become_one_number_are_not_served(serve, monkeypatch):
    monkeypatch.setattr(ServerDialect, "person_number", lambda _, identity: f"length({identity})")
    with pytest.raises(hs.InputError, match="same number"):
        serve()


def test_a_function_that_is_not_total_still_cannot_fail(serve, monkeypatch):
    def unsafe(text):
        return terms.written("LENGTH", lambda _, x: f"CAST(NULLIF({x}, 'York') AS BIGINT)", text)

    monkeypatch.setitem(functions.WRITERS, "length", unsafe)
    (row,) = serve().ask(make_token(), f"{COUNT} WHERE LENGTH(city) IS NULL", epsilon=1000).json()["rows"]
    assert row["n"] == pytest.approx(400, abs=50)  # the rows on which it failed are missing


@pytest.mark.parametrize("sql", [COUNT, "SELECT city, AVG(amount) AS n FROM purchases GROUP BY city"])
def test_a_failure_after_the_charge_is_told_to_the_owner_alone(serve, monkeypatch, caplog, clock, sql):
    site, token = serve(PURCHASES + 'groups = {city = ["York", "Hull"]}'), make_token()
    usual = site.ask(token, sql, epsilon=2).json()
    with monkeypatch.context() as patch:
        keep, failures = MeteredSession.keep_rows, iter([lambda *_: int("a private value")])
        patch.setattr(MeteredSession, "keep_rows", lambda *arguments: next(failures, keep)(*arguments))
        reply = site.ask(token, sql)
    assert reply.status_code == 200 and "private value" not in reply.text and "private value" in caplog.text
    assert reply.json()["fields"] == usual["fields"] and reply.json()["rows"] == [] and len(clock.ends) == 2
    assert site.http.get(f"/v1/answers/{reply.json()['id']}?form=html", headers=bearer(token)).is_success
    # This token gets no second failure to learn from, and no other is handed its empty answer.
    assert site.ask(token, sql).status_code == site.ask(token, sql, epsilon=3).status_code == 403
    assert spent() == 3 and not site.ask(make_token(), sql).json()["receipt"]["replayed"]


def test_an_answer_after_a_failure_claims_nothing_and_is_not_repeated_after_a_restart(serve, monkeypatch):
    token, sql = make_token(), "SELECT city, COALESCE(COUNT(*), 0) FROM purchases GROUP BY city"
    with monkeypatch.context() as patch:
        patch.delattr(answers, "measured")
        reply = serve().ask(token, sql, epsilon=5).json()
    said = dict(reply["summary"])
    assert reply["rows"] == [] and "could not measure" in said["Note"]
    assert not said.keys() & {"Groups", "Measured", "Noise", "Estimate", "Advice"}
    assert len(serve().ask(token, sql, epsilon=5).json()["rows"]) == 3 and spent() == 10


def test_the_engine_has_no_limit_of_its_own_for_rows_to_run_into(monkeypatch):
    monkeypatch.setenv("HUSHSTAT_MEMORY", "250MB")
    with ServerSession() as session:
        database = session.connection.database
        database.execute(
            "CREATE TEMP TABLE big AS SELECT repeat('a', 1000) || i AS x FROM range(250000) AS n(i)"
        )
        ((held, spilled),) = database.execute(
            "SELECT SUM(memory_usage_bytes), SUM(temporary_storage_bytes) FROM duckdb_memory()"
        ).fetchall()
    assert held > 250e6 and spilled == 0


def test_memory_that_the_machine_lacks_is_not_counted_on(serve, monkeypatch):
    monkeypatch.setenv("HUSHSTAT_MEMORY", "900TB")
    with pytest.raises(hs.InputError, match="machine"):
        serve(PURCHASES.replace("2_000", "100_000_000_000"), slowness=1e-6)


def test_work_that_an_analyst_can_lengthen_at_will_lies_outside_the_deadline(serve, monkeypatch):
    """Inside it, it could fill all but the time that one person's rows take."""
    events, kept = [], Deadlines.kept
    monkeypatch.setattr(Deadlines, "kept", lambda self, one: events.append("clock") or kept(self, one))
    for name in ("open_rows", "try_presenting", "distinct_sorted", "read_keys"):
        step = getattr(computing, name)
        monkeypatch.setattr(computing, name, lambda *a, f=step, **k: events.append("work") or f(*a, **k))
    site, text = serve(), "SELECT UPPER(city), COUNT(*) FROM purchases GROUP BY city"
    for more, listed in (("", {"groups": [["York"]]}), (", CASE WHEN amount > 0 THEN -1 ELSE -2 END", {})):
        events.clear()
        site.ask(make_token(), text + more, **listed)
        assert events[0] == "work" and events.index("clock") == len(events) - 1


def test_listed_keys_beside_selected_ones_fill_no_table_of_pythons(serve, monkeypatch):
    """In Python -1 and -2 have one hash, so 16 such keys would make 65,536 groups that all collide."""

    class Unhashable(int):
        __hash__ = None

    def sorted_apart(keys):
        return [[*map(Unhashable, column)] for column in distinct_sorted(keys)]

    distinct_sorted = computing.distinct_sorted
    monkeypatch.setattr(computing, "distinct_sorted", sorted_apart)
    text = "SELECT day, CASE WHEN amount > 0 THEN -1 ELSE -2 END, COUNT(*) FROM purchases WHERE amount < 0"
    site, token = serve(), make_token()
    assert [site.ask(token, f"{text} GROUP BY 1, 2", epsilon=e).status_code for e in (1, 2)] == [200, 200]


def test_each_part_of_a_statement_is_priced_for_the_rows_that_can_reach_it():
    rows = SERVER_DIALECT.table("hushstat_1", ["person", "v"])
    people = rows.select({"total": "SUM(v)"}, group_by=["person"])
    arithmetic = {"size": " + ".join(["ABS(1)"] * 500)}

    def added(below, extent=Extent.ROW):
        before, after = (
            priced(s.text, {"hushstat_1": extent}, "v = 0")[0] for s in (below, below.select(arithmetic))
        )
        return list(after - before)

    assert added(rows) == [Extent.ROW] and added(people) == [Extent.PERSON]
    assert added(rows.select("v", where="v = 0")) == added(people, Extent.SAMPLED) == [Extent.SAMPLED]
    both = f"{people.aliased('a')} JOIN {rows.aliased('b')} USING (person)"
    assert added(SERVER_DIALECT.select(both, "v")) == [Extent.ROW]


def test_analysts_take_turns(serve, monkeypatch):
    site, tokens = serve(), {name: make_token(name=name) for name in ("busy", "other")}
    order, waiting, go = [], threading.Semaphore(0), threading.Event()
    answer, turn = answers.Answerer.answer, Turns.turn

    def held(self, analyst, asked):
        go.wait()
        order.append(analyst.name)
        return answer(self, analyst, asked)

    monkeypatch.setattr(answers.Answerer, "answer", held)
    monkeypatch.setattr(Turns, "turn", lambda *arguments: waiting.release() or turn(*arguments))
    with ThreadPoolExecutor(8) as pool:
        for name in ["busy"] * 6 + ["other"] * 2:
            pool.submit(site.ask, tokens[name], COUNT)
            assert waiting.acquire(timeout=60)
        site.http.get("/v1/tables")  # by its reply the last query is in line
        go.set()
    assert order == ["busy", "other"] * 2 + ["busy"] * 4


def test_waiting_queries_cannot_fill_the_memory(serve, monkeypatch):
    site, token, go = serve(), make_token(), threading.Event()
    checked = answers.Answerer.checked
    monkeypatch.setattr(answers.Answerer, "checked", lambda *arguments: go.wait(60) and checked(*arguments))
    with ThreadPoolExecutor(3) as pool:
        replies = [pool.submit(site.ask, token, "no query", groups=[["x" * 1_500_000]]) for _ in range(3)]
        first = next(as_completed(replies)).result()
        go.set()
    assert first.status_code == 429 and sorted(r.result().status_code for r in replies) == [400, 400, 429]
    assert site.ask(token, COUNT).status_code == 200


def test_no_garbage_is_collected_within_a_deadline(serve, clock):
    seen = []
    clock.asleep = lambda: seen.append(gc.isenabled())
    serve().ask(make_token(), COUNT)
    assert seen == [False] and gc.isenabled()


def test_ctrl_c_stops_a_server_with_a_queue_and_charges_no_more(folder):
    token = make_token()
    with (
        as_command(write_config(folder, PURCHASES, slowness=8)) as (process, url),
        ThreadPoolExecutor(12) as pool,
    ):
        with httpx.Client(base_url=url, headers=bearer(token), timeout=120, trust_env=False) as http:
            bodies = [{"sql": f"{COUNT} WHERE amount > {i}"} for i in range(12)]
            replies = [pool.submit(http.post, "/v1/query", json=body) for body in bodies]
            while spent() < 2:
                time.sleep(0.02)
            process.send_signal(signal.SIGINT)
            paid = spent()
            statuses = sorted(reply.result().status_code for reply in replies)
        assert process.wait(60) == 0
    # On a busy machine the next query can be charged before the signal is handled.
    assert spent() <= paid + 1 < 12 and statuses == [200] * int(spent()) + [503] * (12 - int(spent()))


def test_a_second_ctrl_c_ends_a_silence_and_removes_the_copies(folder):
    config = write_config(folder, PURCHASES, slowness=1000, longest_query=1000)
    with as_command(config) as (process, url), ThreadPoolExecutor(1) as pool:
        assert list(state_folder().glob("served/*/*.parquet"))
        asking = {"json": {"sql": COUNT}, "headers": bearer(make_token()), "trust_env": False}
        reply = pool.submit(httpx.post, f"{url}/v1/query", timeout=60, **asking)
        while not (spent() or reply.done()):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert "Ctrl-C again" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130 and "stays charged" in process.stderr.readline()
        assert isinstance(reply.exception(), httpx.TransportError)
    assert spent() == 1 and not list(state_folder().glob("served/*/*.parquet"))


@pytest.mark.parametrize(
    ("key", "longest", "cities"),
    [("city", 1, 1), (f"city || '{'z' * 800}'", 25, 2)],
    ids=["time", "text"],
)
def test_selected_keys_cannot_multiply_listed_ones_past_the_limits(
    serve, folder, clock, no_worker, key, longest, cities
):
    """Each of three cities would bring 10,201 groups, which nobody has counted before the charge."""
    write_purchases(folder, "".join(f"x{i},York,20,2024-01-01,x\n" for i in range(200)))
    site, edges = serve(longest_query=longest, slowness=1), ", ".join(map(str, range(99)))
    sql = f"SELECT {key} AS c, BIN(amount, {edges}), BIN(amount + 1, {edges}), COUNT(*) AS n FROM purchases"
    reply = site.ask(make_token(), f"{sql} GROUP BY 1, 2, 3 ORDER BY n DESC LIMIT 1", epsilon=100).json()
    assert reply["receipt"]["groups"] == cities * 101**2 and reply["rows"][0]["c"].startswith("York")
    assert "smallest are left out" in str(reply["summary"])
