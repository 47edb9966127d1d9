"""Truths as GeoJSON (RFC 7946): a square for each cell of a map, or else a point, in each round."""

import json
from collections.abc import Mapping
from typing import Any

from hushstat.crowd.grid import Grid
from hushstat.errors import InputError
from hushstat.output.tables import FORMAT_VERSION, check_writable, json_rows, replacing
from hushstat.sources.paths import PathName

GEOJSON = ".geojson"
_ROWS_AT_ONCE = 20_000
_ANTICLOCKWISE = ((0, 0), (1, 0), (1, 1), (0, 1), (0, 0))


def write_geojson(
    truths: Mapping[str, Any], grid: Grid | None, path: PathName, about: Mapping[str, Any]
) -> None:
    if "lat" not in truths:
        raise InputError(f"Cannot write {path}: GeoJSON needs a map campaign, or --places with lat and lon.")
    check_writable(path, suffixes=(GEOJSON,))
    heading = json.dumps(
        {"type": "FeatureCollection", "hushstat": {"format_version": FORMAT_VERSION, **about}}
    )
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write(f'{heading[:-1]}, "features": [\n')
        for start in range(0, len(truths["lat"]), _ROWS_AT_ONCE):
            rows = json_rows({name: column[start : start + _ROWS_AT_ONCE] for name, column in truths.items()})
            features = (
                {"type": "Feature", "geometry": _geometry(row, grid), "properties": row} for row in rows
            )
            file.write(
                ",\n" * bool(start) + ",\n".join(json.dumps(each, ensure_ascii=False) for each in features)
            )
        file.write("\n]}\n")


def _geometry(row: Mapping[str, Any], grid: Grid | None) -> dict[str, Any]:
    if grid is None:
        return {"type": "Point", "coordinates": [row["lon"], row["lat"]]}
    (high, wide), (up, across) = grid.cell_degrees, divmod(grid.cell_named(row["task"]), grid.columns)
    west = grid.west - 360 * (grid.west + (across + 0.5) * wide >= 180)
    ring = [
        [round(west + (across + x) * wide, 7), round(grid.south + (up + y) * high, 7)]
        for x, y in _ANTICLOCKWISE
    ]
    return {"type": "Polygon", "coordinates": [ring]}
