"""The JavaScript device in Node, held against the Python one."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import chisquare

import hushstat as hs
from hushstat.crowd.channel import exp_floor
from hushstat.server.app import STATIC
from tests.backends.conftest import need
from tests.server.serving import NOISE, write_campaign

MAP = {"area": ((39.8, 40.0), (179.9, -179.8)), "cell": 2000}
CAMPAIGNS = {
    "range": {"range": (30, 100)},
    "log": {"range": (1, 1e6), "log": True, "mechanism": "laplace"},
    "many labels": {"labels": [f"label {i}" for i in range(3000)]},
    "map": {"range": (30, 100), "every": "90min", "per": "month", **MAP},
}
HOUR = 3_600_000
MONDAY = datetime(2024, 3, 4, tzinfo=UTC).timestamp() * 1000


@pytest.fixture
def node(tmp_path):
    """Runs a function body with a copy of the module as `m`, and a `store` that lasts between calls."""
    need(shutil.which("node"), "Node")
    shutil.copy(STATIC / "hushstat-device.mjs", tmp_path)

    def run(body, **given):
        script = f"""import * as m from './hushstat-device.mjs'; import fs from 'node:fs';
            const {{{", ".join(given)}}} = JSON.parse(fs.readFileSync(0, 'utf8'));
            const store = m.fileStore('device.json'); Math.random = null;
            const code = async (work) => {{
                try {{ await work() }} catch (error) {{ return error.code ?? error.stack }} }};
            console.log(JSON.stringify(await (async () => {{ {body} }})() ?? null))"""
        command = ["node", "--input-type=module", "--eval", script]
        done = subprocess.run(command, input=json.dumps(given), cwd=tmp_path, capture_output=True, text=True)
        assert not done.returncode, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture
def served(serve, folder):
    def start(**terms):
        write_campaign(folder, **terms)
        site = serve(NOISE + 'enrolment = "open"')
        return site, f"{site.url}/join/noise"

    return start


def made(name):
    return hs.crowd.Campaign(epsilon_per_report=4, max_reports=2, **CAMPAIGNS[name])


@pytest.mark.parametrize("name", CAMPAIGNS)
def test_every_draw_gives_the_column_that_python_gives(node, name):
    campaign, random = made(name), np.random.default_rng(0)
    for part in ("channel", "location")[: 1 + bool(campaign.location)]:
        channel = getattr(campaign, part)
        level = channel.levels - 2
        if hasattr(channel, "offsets"):
            sizes = [channel.low] * channel.columns + [channel.high - channel.low] * len(channel.offsets)
        else:
            sizes = channel.weights[level]
        ends = np.cumsum(sizes)
        draws = np.concatenate([[0], ends[:-1], ends - 1, random.integers(0, channel.total, 500)])
        script = "const c = new m.Campaign(file)[part]; return draws.map(d => c.columnAt(level, BigInt(d)))"
        columns = node(script, file=campaign.to_dict(), part=part, level=level, draws=draws.tolist())
        assert columns == channel.column_at(np.full(len(draws), level), draws).tolist()


@pytest.mark.parametrize("name", ["range", "log"])
def test_a_number_gets_the_level_that_python_gives(node, name):
    campaign = made(name)
    values = np.array([-1e300, 0, 30, 100, 12345, 1e300, *np.random.default_rng(0).uniform(20, 110, 200)])
    script = "const c = new m.Campaign(file); return values.flatMap(v => c.levels(v))"
    assert node(script, file=campaign.to_dict(), values=values.tolist()) == campaign.levels(values).tolist()


def test_cells_rounds_and_periods_are_those_of_python(node):
    campaign, random = made("map"), np.random.default_rng(0)
    lat = np.array([39.8, 40.0, *random.uniform(39.75, 40.05, 300)])
    lon = np.array([179.9, -179.8, *(random.uniform(179.8, 180.3, 300) + 180) % 360 - 180])
    times = random.integers(1.7e9, 1.8e9, 300)
    cells, rounds, ends, floors = node(
        """const c = new m.Campaign(file);
        const cell = (lat, i) => { try { return c.place({lat, lon: lon[i]}).level } catch { return -1 } };
        return [lat.map(cell), times.map(t => c.stepAt(t).name), times.map(t => c.periodAt(t).end / 864e5),
            [1000, 3e6, 1e9].map(x => String(m.expFloor(x)))]""",
        file=campaign.to_dict(),
        lat=lat.tolist(),
        lon=lon.tolist(),
        times=(times * 1000).tolist(),
    )
    starts = campaign.clock.round_starts(times)
    assert cells == campaign.grid.cell_at(lat, lon).tolist()
    assert rounds == campaign.clock.round_names(starts)
    assert ends == campaign.clock.periods(starts // 86_400)[1].tolist()
    assert floors == [str(exp_floor(micro)) for micro in (1000, 3 * 10**6, 10**9)]


def test_whole_reports_follow_the_channels(node):
    """Three tests, each with a false-alarm rate of 1e-7."""
    measures = dict.fromkeys("abc", (0, 1))
    campaign = hs.crowd.Campaign(measures=measures, epsilon_per_report=3, max_reports=1, **MAP)
    script = (
        "const c = new m.Campaign(file); return Array.from({length: 20000}, () => c.randomise([9, 9, 9], 5))"
    )
    parts = np.array([campaign.text.read(report) for report in node(script, file=campaign.to_dict())])
    carried = parts[:, :3] >= 0
    assert campaign.measures_per_report == 1 and chisquare(carried.sum(axis=0)).pvalue > 1e-7
    for columns, chances in (
        (parts[:, :3][carried], campaign.channel.probabilities[9]),
        (parts[:, 3], campaign.location.probabilities[5]),
    ):
        order = np.argsort(chances, kind="stable")
        tenths = np.minimum((np.cumsum(chances[order]) - chances[order]) // 0.1, 9).astype(int)
        seen = np.bincount(columns, minlength=len(chances))
        observed, wanted = (
            np.bincount(tenths, c[order])[np.unique(tenths)] for c in (seen, 20_000 * chances)
        )
        assert chisquare(observed, wanted).pvalue > 1e-7


def test_a_campaign_that_gives_away_more_than_it_states_is_refused(node):
    plain, hiding = made("range").to_dict(), made("map").to_dict()
    several = hs.crowd.Campaign(measures=dict.fromkeys("abc", (0, 1)), epsilon_per_report=2, max_reports=1)
    ln_3 = plain | {"weights": [[3, 1], [1, 3]], "micro_epsilon_per_report": 1_098_613}
    place, cyclic = hiding["location"], hiding["location"]["cyclic"]
    tables = [[3, 1], [1, 4]], [[4, 0], [4, 0]], [[1.5, 1], [1, 1.5]], [[2**52] * 2] * 2, [[2], [1, 1]]
    changes = {"offsets": [0, 0]}, {"offsets": [0, cyclic["size"]]}, {"offsets": []}, {"size": 3}, {"low": 0}
    forged = [
        ln_3 | {"micro_epsilon_per_report": 1_098_612},
        *(ln_3 | {"weights": table} for table in tables),
        *(hiding | {"location": place | {"cyclic": cyclic | change}} for change in changes),
        hiding | {"location": place | {"cyclic": cyclic | {"high": 2 * cyclic["high"]}}},
        *(hiding | {"location": place | {"micro_epsilon": micro}} for micro in (-1, 1, 3_900_000, 4_000_000)),
        *(hiding | {"per": per} for per in ("second", ["month"], ["week"])),
        *(hiding | {"grid": hiding["grid"] | edge} for edge in ({"north": 400}, {"west": 1e17})),
        plain | {"range": [1e-100, 1e300], "log": True},
        hiding | {"per": "day", "every_seconds": 7 * 86_400},
        several.to_dict() | {"measures_per_report": 3},
        plain | {"version": 3},
    ]
    script = "return Promise.all(files.map(file => code(() => new m.Campaign(file))))"
    honest = [ln_3, hiding, several.to_dict()]
    assert node(script, files=honest + forged) == [None] * len(honest) + ["unsafe"] * len(forged)


def test_a_missing_value_is_refused_and_costs_nothing(node, served):
    site, link = served()
    codes, status = node(
        """const device = await m.connect(link, {store});
        const values = [null, undefined, NaN, '', '61.5', true, [], [50], {}, Infinity];
        const readings = values.map(value => ({task: 'a', value}));
        readings.push({value: 50}, {task: 'z', value: 50}, null);
        const codes = await Promise.all(readings.map(one => code(() => device.report(one))));
        return [codes, await device.status()]""",
        link=link,
    )
    assert set(codes) == {"input"} and status["spent"] == 0 and not site.exported()


def test_a_report_is_stored_before_it_is_sent_and_is_never_drawn_again(node, served, tmp_path):
    site, link = served()
    waiting, on_disk = node(
        """const device = await m.connect(link, {store}); await device.join(); let onDisk;
        globalThis.fetch = async () => { onDisk = fs.readFileSync('device.json', 'utf8'); throw Error() };
        return [await device.report({task: 'a', value: 61.987654}), onDisk]""",
        link=link,
    )
    assert (waiting["state"], waiting["error"]["code"]) == ("approved", "unreachable")
    assert waiting["report"] in on_disk and "61.98" not in on_disk
    again = node("return (await m.connect(link, {store})).report({task: 'a', value: 99})", link=link)
    assert again["state"] == "delivered" and site.exported() == [["w1", "a", waiting["report"]]]
    (tmp_path / "device.json").write_text("{")
    script = "return code(async () => (await m.connect(link, {store})).report({task: 'b', value: 50}))"
    assert node(script, link=link) == "storage" and len(site.exported()) == 1


def test_processes_share_one_budget_and_campaigns_share_one_limit(node, served):
    site, link = served(tasks=None)
    script = """const device = await m.connect(link, {store});
        return (await device.reportAll([1, 2].map(i => ({task: `${name} ${i}`, value: 50})))).length"""
    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(lambda name: node(script, link=link, name=name), "wxyz")) == 3
    assert len(site.exported()) == 3
    site, link = served(name="another")
    script = """const device = await m.connect(link, {store});
        const send = () => device.report({task: 'a', value: 1});
        return [await code(send), await device.setMaxEpsilon(12), await code(send)]"""
    assert node(script, link=link) == ["limit", None, None] and len(site.exported()) == 1


def test_a_device_paces_itself_and_its_budget_renews(node, served):
    site, link = served(tasks=None, max_reports=7, epsilon_per_report=1.4, every="6h", per="week", **MAP)
    node(
        """let time; const device = await m.connect(link, {store, now: () => time});
        for (time = start; time < start + 14 * 24 * hour; time += 6 * hour) {
            await device.reportAll([39.85, 39.95].map(lat => ({lat, lon: 180, value: 50})));
        }""",
        link=link,
        start=MONDAY,
        hour=HOUR,
    )
    rows = site.exported()
    assert sorted(row[3][:10] for row in rows) == [f"2024-03-{day:02}" for day in range(4, 18)]
    assert {row[1] for row in rows} == {f"#{serial}" for serial in range(1, 15)}
    assert sum(heard["path"].endswith("/enrol") for heard in site.requests) == 14  # no other reading shows


def test_other_terms_under_the_same_id_are_another_campaign(node, served):
    """Or a collector could stop hiding the task from someone who has joined, and not be asked again."""
    _, link = served(tasks=["a", "b"], hide_location=True)
    script = """const device = await m.connect(link, {store}); await device.report({task: 'a', value: 50});
        const real = fetch, statuses = [];
        for (const change of [{}, {location: null}, {tasks: ['a', 'c']}, {per: 'day'}]) {
            globalThis.fetch = async (url) => Response.json({...await (await real(url)).json(), ...change});
            statuses.push(await (await m.connect(link, {store})).status());
        }
        return statuses.map(({joined, reports, spent}) => [joined, reports.length, spent])"""
    same, *others = node(script, link=link)
    assert same[:2] == [True, 1] and same[2] > 0
    assert others == [[False, 0, same[2]]] * 3


def test_the_order_of_hidden_tasks_does_not_show(node, served):
    tasks = [f"task {i}" for i in range(20)]
    site, link = served(tasks=tasks, hide_location=True, max_reports=20, epsilon_per_report=0.5)
    script = "return (await m.connect(link, {store})).reportAll(tasks.map(task => ({task, value: 50})))"
    order = [entry["hiddenTask"] for entry in node(script, link=link, tasks=tasks)]
    assert sorted(order) == sorted(tasks) and order != tasks  # false alarm: 1 in 20!
    assert len(site.exported()) == 20 and "task 1" not in str(site.requests)


def test_the_manuals_example_runs(node, served, tmp_path):
    site, link = served(tasks=None)
    manual = (Path(__file__).parents[2] / "docs/crowd-devices.md").read_text()
    (tmp_path / "app.mjs").write_text(manual.split("```js\n")[1].partition("```")[0])
    done = subprocess.run(["node", "app.mjs", link], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.startswith("delivered") and site.exported()[0][1] == "high street"
