import json

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis.specs.openapi import checks

from hushstat.output.tables import json_rows
from hushstat.server.limits import MAX_BODY_BYTES, Rate, address
from hushstat.server.replies import Refusal
from hushstat.server.state import owner_token
from tests.server.serving import NOISE, PURCHASES, bearer, make_token, spent, write_campaign

COUNT = "SELECT COUNT(*) FROM purchases"
JSON = {"Content-Type": "application/json"}


def test_sizes_and_malformed_bodies(serve):
    site, token = serve(), make_token()

    def send(content, headers=JSON):
        return site.http.post("/v1/query", content=content, headers=headers | bearer(token))

    whole = json.dumps({"sql": COUNT.ljust(20_000)}).encode().ljust(MAX_BODY_BYTES)
    assert send(whole + b" ").status_code == send(iter([whole, b" "])).status_code == 413
    assert "at most 20000 characters" in site.ask(token, COUNT.ljust(20_001)).json()["error"]
    keys = "HOUR(day), MONTH(day), HOUR(city), MONTH(city)"  # 25 x 13 x 25 x 13, with the missing ones
    many = f"SELECT {keys}, COUNT(*) FROM purchases GROUP BY {keys}"
    assert "100,000 groups" in site.ask(token, many).json()["error"]
    for content in (
        b"",
        b"\xff",
        b"[]",
        b"[" * 100_000,
        b'{"sql": "\\ud800"}',
        b'{"sql": "x", "\\ud800": 1}',
        b'{"sql": "%s", "epsilon": NaN}' % COUNT.encode(),
        b'{"sql": "%s", "epsilon": 1e999}' % COUNT.encode(),
        b'{"sql": "%s", "epsilon": 1%s}' % (COUNT.encode(), b"0" * 400),
        b'{"sql": "%s", "max_rows": 1%s}' % (COUNT.encode(), b"0" * 5000),
        b'{"sql": "%s GROUP BY city", "groups": [["\\ud800"]]}' % COUNT.encode(),
        # Two halves of an emoji, which an engine would take for the whole one and so count a person twice.
        b'{"sql": "%s GROUP BY city", "groups": [["\xed\xa0\xbd\xed\xb8\x80"]]}' % COUNT.encode(),
        json.dumps({"sql": f"{COUNT} WHERE {'(' * 5000}1{')' * 5000}"}).encode(),
    ):
        reply = send(content)
        assert reply.status_code == 400 and reply.json()["error"], content[:80]
    assert "Content-Type" in send(whole[:30_000], {}).json()["error"]
    assert spent() == 0 and send(whole).status_code == 200

    batch = {"reports": [{"task": "a", "report": "b"}] * 10_001}
    assert "at most 10000" in site.http.post("/v1/campaigns/noise/reports", json=batch).json()["error"]


def test_rates(serve):
    site = serve(
        PURCHASES + NOISE + 'enrolment = "open"',
        queries_per_minute=2,
        open_enrolments_per_minute=2,
        requests_per_minute=6,
    )
    one, other = make_token(), make_token()
    assert [site.ask(token, "x").status_code for token in (one, one, one, other)] == [400, 400, 429, 400]
    enrolled = [site.http.post("/v1/campaigns/noise/enrol", json={"key": digit * 64}) for digit in "1231"]
    assert [reply.status_code for reply in enrolled] == [200, 200, 429, 200]
    pages = [site.http.get("/") for _ in range(3)]
    assert [reply.status_code for reply in pages] == [200, 200, 429]
    assert 0 < int(pages[-1].headers["Retry-After"]) <= 60


def test_a_rate_starts_afresh_each_minute_and_counts_a_network_once():
    rate = Rate(1, "calls", iter([0, 59.5, 60]).__next__)
    rate.take("a")
    with pytest.raises(Refusal, match="in 1 s"):
        rate.take("a")
    rate.take("a")
    hosts = ("2001:db8::1", "2001:db8::2", "::ffff:192.0.2.1", "192.0.2.1", "192.0.2.2")
    assert len({address({"client": (host, 1)}) for host in hosts}) == 3


def test_figures_that_json_lacks():
    assert json_rows({"x": [float("nan"), float("-inf"), 1.5]}) == [{"x": None}, {"x": "-inf"}, {"x": 1.5}]


def test_schemathesis_finds_no_server_error_and_no_undocumented_reply(serve, folder):
    campaign = write_campaign(folder, tasks=None, epsilon_per_report=0.001, max_reports=10_000)
    site = serve(PURCHASES + NOISE + 'enrolment = "open"', queries_per_minute=10**6)
    site.http.post("/v1/campaigns/noise/enrol", json={"key": "a" * 64})
    tokens = {"analysts": make_token(), "devices": "a" * 64, "owner": owner_token()}
    stored = site.http.post("/v1/query", json={"sql": COUNT}, headers=bearer(tokens["analysts"])).json()
    make_token(name="leaver")
    schema = schemathesis.openapi.from_url(f"{site.url}/openapi.json")
    operations = [found.ok() for found in schema.get_all_operations()]
    wanted = [
        schemathesis.checks.not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    answered = set()

    def fuzz(operation, mode):
        @settings(max_examples=15, suppress_health_check=list(HealthCheck))
        @given(case=operation.as_strategy(generation_mode=mode))
        def run(case):
            def call():
                headers = bearer(tokens[operation.definition.raw["tags"][0]])
                if case.call_and_validate(headers=headers, checks=wanted).status_code == 200:
                    answered.add(operation.label)

            call()
            # Again with the parts that chance never gets right, so as to reach the code behind them.
            if "{name}" in operation.path:
                case.path_parameters = {"name": "noise"}
            if "{answer_id}" in operation.path:
                case.path_parameters = {"answer_id": stored["id"]}
            if operation.path.endswith("revocations"):
                case.body = {"name": "leaver"}
            if isinstance(case.body, dict) and "sql" in case.body:
                case.body["sql"] = "SELECT city, SUM(amount) FROM purchases GROUP BY city"
            if mode is schemathesis.GenerationMode.POSITIVE and isinstance(case.body, dict):
                for report in case.body.get("reports", ()):
                    report["report"] = campaign.reports[0]
            call()

        run()

    for operation in operations:
        fuzz(operation, schemathesis.GenerationMode.POSITIVE)
        if operation.method.upper() == "POST" or operation.path.endswith("history"):
            fuzz(operation, schemathesis.GenerationMode.NEGATIVE)
    assert answered == {operation.label for operation in operations}
