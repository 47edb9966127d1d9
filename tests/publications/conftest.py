from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from hushstat.ledger.ledger import Ledger
from hushstat.privacy.cost import Cost


@pytest.fixture(autouse=True)
def budget(ledger_path):
    with Ledger() as ledger:
        ledger.create_budget("ample", Cost(Fraction(10**8), Fraction(1, 1000)))


@pytest.fixture(scope="session")
def survey():
    """Sex belongs to a person and region does not. Towns lie in regions, and each poet lives alone."""
    random, size = np.random.default_rng(0), 6000
    rows = pd.DataFrame({"id": random.integers(0, 2500, size)})
    rows["sex"] = np.where(rows.id % 2, "f", "m")
    rows["region"] = random.choice(["north", "south", "east"], size, p=[0.5, 0.3, 0.2])
    rows["town"] = rows.region + random.integers(0, 3, size).astype(str)
    rows["grade"] = random.integers(1, 5, size)
    rows["job"] = [f"poet {i}" if i % 10 == 0 else ["cook", "nurse"][i % 3 > 0] for i in range(size)]
    rows["pay"] = random.lognormal(7, 0.5, size).round()
    rows["gain"] = np.where(random.random(size) < 0.2, np.nan, random.normal(0, 5, size).round(1))
    rows["day"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 90, size), "D")
    return rows
