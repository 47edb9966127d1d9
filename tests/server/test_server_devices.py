import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.responses import RedirectResponse, Response

import hushstat as hs
from hushstat.errors import LedgerError
from hushstat.ledger.store import Store
from tests.server.serving import NOISE, REFUSED_NAMES, bearer, report_through_kills, write_campaign

KEY, OTHER_KEY = "a" * 64, "b" * 64


def enrol(site, key, invitation=None):
    return site.http.post("/v1/campaigns/noise/enrol", json={"key": key, "invitation": invitation})


def post(site, key=KEY, **reports):
    body = {"reports": [{"task": task, "report": report} for task, report in reports.items()]}
    return site.http.post("/v1/campaigns/noise/reports", json=body, headers=bearer(key))


def test_an_invitation_admits_one_device(serve, folder):
    site = serve(NOISE)
    (invitation,) = site.invitations()
    assert [enrol(site, KEY, given).status_code for given in (None, "made-up")] == [403, 403]
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda i: enrol(site, f"{i:064}", invitation).status_code, range(8)))
    assert sorted(replies) == [200] + [403] * 7
    assert enrol(site, f"{replies.index(200):064}", invitation).json() == {
        "worker": "w1",
        "reports_left": 3,
        "closed": False,
    }
    assert not any(invitation.encode() in file.read_bytes() for file in folder.glob("state/server.sqlite*"))

    device = hs.crowd.Device(f"{site.url}/join/noise", invitation=invitation)
    with pytest.raises(hs.InputError, match="unknown or used"):
        device.report("a", 50)
    assert device.spent == 0


def test_posts_are_checked_idempotent_and_limited(serve, folder):
    campaign, site = write_campaign(folder), serve(NOISE)
    one, two = campaign.reports[:2]
    assert post(site, a=one).status_code == 401
    enrol(site, KEY, *site.invitations())
    for faulty in (
        {"b": "61.25"},
        {"b": 61.25},
        {"b": f"{campaign.id}:9999"},
        {"b": "c000000000:0001"},
        {"z": one},
        {" a": two},
    ):
        reply = post(site, a=one, **faulty)
        assert reply.status_code == 400 and "61.25" not in reply.text
    assert post(site, a=one).json() == {"stored": 1, "repeated": 0, "reports_left": 2}
    assert post(site, b=one, a=two).status_code == 409
    assert post(site, b=one, c=one, d=one).status_code == 403
    assert post(site, a=one, b=two).json() == {"stored": 1, "repeated": 1, "reports_left": 1}
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda task: post(site, **{task: one}).json().get("stored", 0), "cdcdcdcd")
    assert sum(replies) == 1 and len(site.exported()) == 3

    enrol(site, OTHER_KEY, *site.invitations())
    closed = serve(NOISE + "closed = true")
    assert (post(closed, a=one).status_code, post(closed, OTHER_KEY, a=one).status_code) == (200, 403)
    other = write_campaign(folder, name="other")
    assert post(serve(NOISE), a=other.reports[0]).status_code == 401


def test_devices_send_no_raw_value_and_the_owner_gets_the_truths(serve, folder):
    truths = {"=quiet": 41.123456, "loud": 88.654321}
    campaign = write_campaign(folder, tasks=None, epsilon_per_report=20, max_reports=2)
    site = serve(NOISE + 'enrolment = "open"')
    assert site.owner("campaigns/noise/truths").json()["truths"] == []
    for worker in range(9):
        device = hs.crowd.Device(f"{site.url}/v1/campaigns/noise", f"name-{worker}", max_epsilon=40)
        sent = device.send(truths)
    assert pickle.loads(pickle.dumps(device)).send(truths) == sent
    assert not any(secret in str(site.requests) for secret in ("41.12", "88.65", "name-"))
    posted = [json.loads(heard["body"]) for heard in site.requests if heard["path"].endswith("/reports")]
    assert all(
        set(r) == {"task", "report"} and r["report"] in campaign.reports for p in posted for r in p["reports"]
    )

    found = site.owner("campaigns/noise/truths").json()
    assert {row["task"]: row["truth"] for row in found["truths"]} == pytest.approx(truths, abs=3)
    assert len(found["workers"]) == 9 and all(row["reports"] == 2 for row in found["workers"])
    (folder / "export.csv").write_text(text := site.owner("campaigns/noise/reports").text)
    assert ",=quiet" not in text
    offline = hs.crowd.infer(folder / "export.csv", campaign).truths["truth"]
    assert sorted(offline) == pytest.approx(sorted(row["truth"] for row in found["truths"]))

    hs.crowd.Device(f"{site.url}/join/noise", "late", max_epsilon=40).report("loud", 70, round=2)
    rounds = [(row["task"], row["round"]) for row in site.owner("campaigns/noise/truths").json()["truths"]]
    assert sorted(rounds) == [("=quiet", "(none)"), ("loud", "(none)"), ("loud", "2")]


def test_a_device_repeats_what_was_not_acknowledged(serve):
    lost = set()

    def losing_first_replies(app):
        async def lossy(scope, receive, send):
            if scope["method"] == "POST" and "owner" not in scope["path"] and scope["path"] not in lost:
                lost.add(scope["path"])

                async def lose(_):
                    pass

                await app(scope, receive, lose)
                await Response(status_code=502)(scope, receive, send)
            else:
                await app(scope, receive, send)

        return lossy

    site = serve(NOISE, losing_first_replies)
    device = hs.crowd.Device(site.link())
    report = device.report("a", 50)
    assert len(lost) == 2 and site.exported() == [["w1", "a", report]] and device.spent == 3

    restarted = hs.crowd.Device(f"{serve(NOISE).url}/join/noise")
    assert restarted.report("a", 50) == report and restarted.spent == 3


def test_a_failed_write_is_not_acknowledged(serve, folder, monkeypatch):
    site = serve(NOISE)
    device = hs.crowd.Device(site.link(), retry_for=0)
    device.report("a", 50)
    write = Store.write

    def full_disk(store):
        if store.name == "server state":
            raise LedgerError(f"Cannot write to {store.path}")
        return write(store)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "write", full_disk)
        with pytest.raises(hs.HushstatError, match=r"cannot use its storage.*same readings again"):
            device.report("b", 60)
    assert len(site.exported()) == 1
    assert device.report("b", 60) == site.exported()[1][2] and device.spent == 6


def test_a_large_send_goes_in_batches(serve, folder):
    write_campaign(folder, tasks=None, epsilon_per_report=0.001, max_reports=20_000)
    site = serve(NOISE)
    device = hs.crowd.Device(site.link(), max_epsilon=20)
    with pytest.raises(hs.InputError, match="1,000 characters"):
        device.send({"x" * 1001: 50})
    device.send(dict.fromkeys([*range(10_500), *(f"{i}{'é' * 900}" for i in range(500))], 50))
    assert len(site.exported()) == 11_000


def test_a_device_trusts_no_server(serve, folder):
    forged = write_campaign(folder).to_dict() | {"micro_epsilon_per_report": 1000}
    site = serve(NOISE, lambda _: Response(json.dumps(forged)))
    with pytest.raises(hs.InputError, match="not private"):
        hs.crowd.Device(f"{site.url}/join/noise")
    site = serve(NOISE, lambda _: RedirectResponse("/elsewhere"))
    with pytest.raises(hs.InputError, match="status 307"):
        hs.connect(site.url, "token")
    assert [heard["path"] for heard in site.requests] == ["/v1/allowance"]
    for link in (site.url, "ftp://127.0.0.1/join/noise", "http://127.0.0.1:port/join/noise"):
        with pytest.raises(hs.InputError, match="looks like"):
            hs.crowd.Device(link)


def test_nothing_acknowledged_is_lost_to_a_kill(tmp_path):
    acknowledged, stored = report_through_kills(tmp_path, kills=3)
    assert len(acknowledged) >= 90 and acknowledged <= set(stored) and len(stored) == len(set(stored))


def test_a_name_that_the_server_refuses_costs_a_device_nothing(serve, folder):
    campaign = write_campaign(folder, tasks=None)
    site = serve(NOISE + 'enrolment = "open"')
    enrol(site, KEY)
    device = hs.crowd.Device(f"{site.url}/join/noise")
    for task, turn, words in REFUSED_NAMES:
        body = {"reports": [{"task": task, "round": turn, "report": campaign.reports[0]}]}
        reply = site.http.post("/v1/campaigns/noise/reports", json=body, headers=bearer(KEY))
        assert reply.status_code == 400 and words in reply.text
        for draw in (device.send, device.randomize):
            with pytest.raises(hs.InputError, match=words):
                draw({task: 50}, round=turn)
    assert device.spent == 0 and not site.exported()
    device.send({"e\u0301" * 1000: 50, "(none)": 50})
    assert len(site.exported()) == 2
