"""The map on a page: its figures packed into one element, which map.js draws."""

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.collect.result import Inference
from hushstat.crowd.places.layout import Places
from hushstat.pages.escaping import escaped
from hushstat.pages.page import Html, aside, joined

SCRIPT = Path(__file__).with_name("map.js")
MOST_FIGURES = 600_000  # about 6 MB of page
MISSING = 2**16 - 1


def map_view(found: Inference) -> Html | None:
    """None if the tasks have no positions."""
    places, campaign = found.places, found.campaign
    if places is None or places.lat is None or places.lon is None:
        return None
    count, grid = len(places.items), campaign and campaign.grid
    names = list(dict.fromkeys(found.truths.get("measure", [""])))
    _, firsts, place = np.unique(places.lat + 1j * places.lon, return_index=True, return_inverse=True)
    if grid:  # in the order of its cells, also across the 180th meridian
        firsts, place = np.arange(grid.cells), np.arange(count) % grid.cells
    frame, titles, note = _frames(places, max(MOST_FIGURES // len(names) // len(firsts), 1), len(firsts))
    shown = np.flatnonzero(frame >= 0)
    slots = frame[shown] * len(firsts) + place[shown]

    def packed(column: Floats | Ints) -> str:
        table = np.full(len(titles) * len(firsts), MISSING, "<u2")
        table[slots] = np.rint(column[shown]).clip(0, MISSING - 1)
        return base64.b64encode(table.tobytes()).decode()

    layers = []
    for start, name in zip(range(0, count * len(names), count), names, strict=True):
        about, columns = _layer(found, name, slice(start, start + count))
        columns["reports"] = found.truths["reports"][start : start + count]
        layers.append({"name": name, **about, **{key: packed(each) for key, each in columns.items()}})
    document = {
        "lat": places.lat[firsts].round(6).tolist(),
        "lon": places.lon[firsts].round(6).tolist(),
        "cell": grid and grid.cell_degrees,
        "names": None
        if grid or len(places.items[0]) == 1 < len(titles)
        else [places.items[i][0] for i in firsts],
        "frames": titles,
        "layers": layers,
    }
    data = escaped(json.dumps(document, separators=(",", ":")))
    element = f'<hush-map data-map="{data}"><p>The map needs JavaScript.</p></hush-map>'
    return joined(Html(element), aside(note) if note else None)


def _frames(places: Places, most: int, positions: int) -> tuple[Ints, list[str], str]:
    """Each item's frame, or -1; the frames' titles; and what was left out."""
    times, firsts, frame = np.unique(places.times, return_index=True, return_inverse=True)
    note = ""
    if len(times) > most and len(places.items) < len(times) * positions / 4:  # every task has its own time
        firsts = firsts[:: -(-len(times) // most)]
        frame = np.searchsorted(places.times[firsts], places.times, side="right") - 1
        note = "Each step of the slider shows the tasks from that time up to the next."
    elif len(times) > most:
        frame, firsts = frame - (len(times) - most), firsts[-most:]
        note = (
            f"The map shows the latest {most:,} of {len(times):,} times. The table that --out writes has all."
        )
    if places.in_seconds:
        titles = [
            text.replace("T", " ").replace("Z", " UTC") for text in places.time_texts(places.times[firsts])
        ]
    elif len(places.items[0]) > 1:
        titles = [places.items[first][-1] for first in firsts]
    else:
        titles = [f"{time:g}" * (len(times) > 1) for time in places.times[firsts]]
    return frame, titles, note


def _layer(found: Inference, measure: str, rows: slice) -> tuple[dict[str, Any], dict[str, Any]]:
    """What the page must know of one measure, and its columns as numbers from 0 up to MISSING."""
    truths, campaign = found.truths, found.campaign
    if campaign and campaign.labels:
        positions = np.array(list(map(campaign.label_position, truths["truth"][rows])))
        return {"labels": campaign.labels}, {
            "truth": positions,
            "chance": truths["probability"][rows] * (MISSING - 1),
        }
    scale = campaign and campaign.by_measure[measure].scale
    figures = np.array([truths[name][rows] for name in ("truth", "truth_low", "truth_high")], np.float64)
    if log := bool(scale and scale.log):
        figures = np.log10(figures.clip(1e-300))
    least, most = float(figures.min()), float(figures.max())
    steps = (figures - least) / ((most - least) or 1) * (MISSING - 1)
    return {"least": least, "most": most, "log": log}, dict(zip(("truth", "low", "high"), steps, strict=True))
