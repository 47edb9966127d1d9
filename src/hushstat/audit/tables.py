"""Made-up tables, and the people whom the audit adds to them. The seeds here never touch any noise."""

from collections.abc import Mapping, Sequence
from math import inf, nan
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Table = Mapping[str, NDArray[Any]]

CITIES = ["Oslo", "Lima", "北京", "Accra", "Perth", None]
SHOPS = {"shop": ["0", "1", "2", "3"], "region": ["north", "north", "south", "east"]}
# Shops are listed several times, so that a join multiplies rows.
TAGS = {"shop": ["0", "0", "0", "1", "2", "2"], "tag": ["a", "b", "c", "a", "b", "c"]}

_EXTREMES = [inf, -inf, nan, 1.7e308, -1.7e308, 2.0**53, -(2.0**53), 1.0, 5e-324, -0.0, 2.0**63]
_ODD_TEXT = ["1e999", "twelve", "", "n/a", "01/13/2024", "0000-00-00", "99999-01-01", "-inf", "1,5", None]
_NEWCOMER = -3  # an id that DuckDB takes into the sample on which large tables are tuned


def purchases(customers: ArrayLike, cities: Sequence[str | None], amounts: ArrayLike) -> Table:
    """The other numeric columns follow `amount`, at sizes that lead self-tuning down each of its paths."""
    amount = np.asarray(amounts, np.float64)
    place = np.arange(len(amount))
    with np.errstate(all="ignore"):
        return {
            "customer": np.broadcast_to(np.asarray(customers, np.int64), amount.shape),
            "city": np.resize(np.array(cities, object), len(amount)),
            "shop": (place % 5).astype(str).astype(object),
            "day": (np.datetime64("2023-01-01") + place * 37 % 730).astype(str).astype(object),
            "written": amount.astype(str).astype(object),
            "amount": amount,
            "balance": amount - 30,
            "tiny": amount * 1e-14,
            "huge": amount * 1e25,
            "offset": amount / 50 + 2.0**30,
            "zero": np.where(np.asarray(customers) < 0, amount, 0),
        }


def population(people: int, seed: int = 0) -> Table:
    """Most people keep to one city. A few live in villages too small to be named."""
    random = np.random.default_rng(seed)
    customers = np.arange(people).repeat(random.geometric(0.35, people))
    moves = random.integers(0, len(CITIES), len(customers)) * (random.random(len(customers)) < 0.3)
    cities = [
        f"village {person % 7}" if person % 40 == 0 else CITIES[(person + move) % len(CITIES)]
        for person, move in zip(customers.tolist(), moves.tolist(), strict=True)
    ]
    amounts = random.lognormal(3, 1, len(customers)).round(2)
    return purchases(customers, cities, np.where(random.random(len(amounts)) < 0.03, nan, amounts))


def strangers() -> Table:
    """Thousands of people unlike the population, with other values and other groups."""
    rows = np.arange(8000)
    return purchases(
        -1000 - rows % 4000, [*CITIES[:4], "Atlantis", "village 1", "El Dorado"], rows**1.5 - 50_000
    )


def newcomer(cities: Sequence[str | None], amounts: ArrayLike) -> Table:
    return purchases(_NEWCOMER, cities, amounts)


def newcomers() -> dict[str, Table]:
    """The most searching come first."""
    own = [f"hamlet {i}" for i in range(3000)]
    odd = np.resize(np.array(_ODD_TEXT, object), 60)
    return {
        "extreme, infinite and unreadable values": {
            **newcomer(["Atlantis", *CITIES], np.resize(_EXTREMES, 60)),
            "written": odd,
            "day": odd[::-1],
        },
        "thousands of rows and groups": newcomer(
            [*CITIES * 500, *own], np.resize([987.65, 3, -40, 61, 7], 6000)
        ),
        "a few ordinary rows": newcomer(CITIES[:3], [12.5, 80, 33.33, 7]),
        "one ordinary row": newcomer(["Oslo"], [25]),
        "one enormous value": newcomer(["Lima"], [1e300]),
        "one hugely negative value": newcomer(["Lima"], [-1e18]),
        "one missing value and key": newcomer([None], [nan]),
        "a group of their own": newcomer(["Atlantis"], [987654]),
        "thousands of rows in one group": newcomer(["Oslo"], np.full(5000, 499.99)),
        "thousands of groups of their own": newcomer(own, np.ones(len(own))),
        "values that cancel": newcomer(CITIES[:2], [2.0**53, -(2.0**53), 1, 1, -(2.0**53), 2.0**53]),
    }


def random_newcomers(count: int, seed: int) -> dict[str, Table]:
    random, found = np.random.default_rng(seed), {}
    for i in range(count):
        rows = int(10 ** random.uniform(0, 3.5))
        amounts = random.normal(random.choice([0, 3]), 1, rows) * 10.0 ** random.uniform(-6, 14)
        amounts[random.random(rows) < random.choice([0, 0.1])] = random.choice(_EXTREMES)
        cities = random.choice(np.array([*CITIES, "village 0", "Atlantis"], object), random.integers(1, 12))
        found[f"random person {i} of seed {seed}"] = purchases(-1 - i, cities.tolist(), amounts)
    return found


def joined(first: Table, second: Table) -> Table:
    return {name: np.concatenate([first[name], second[name]]) for name in first}
