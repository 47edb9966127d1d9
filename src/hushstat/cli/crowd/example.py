"""`hushstat crowd example`: readings to try the other commands on."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hushstat.errors import InputError


def example(
    file: Annotated[Path, Argument(metavar="FILE", help="A new .csv, .parquet or .json file.")],
    truth: Annotated[Path | None, Option(metavar="FILE", help="Write the true levels too.")] = None,
    on_map: Annotated[
        bool, Option("--map", help="Write worker, lat, lon, time, value, in the area 52.45:52.57,13.3:13.5.")
    ] = False,
) -> None:
    """Write made-up readings to try the commands on.

    They are of street noise from 30 to 110 dB, with the columns worker, task and value.
    """
    from hushstat.crowd.places.example import city_noise
    from hushstat.crowd.simulation.generate import street_noise
    from hushstat.output.tables import check_new, write_table

    if truth is not None and truth.resolve() == file.resolve():
        raise InputError("The readings and --truth must go to different files.")
    paths = [file] if truth is None else [file, truth]
    for path in paths:
        check_new(path)
    for path, table in zip(paths, city_noise() if on_map else street_noise(), strict=False):
        write_table(table, path)
