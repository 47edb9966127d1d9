"""Made-up purchases, to try hushstat on and to measure it with."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

CITIES = np.array([f"city_{number:03}" for number in range(300)], dtype=object)
YEARS = (2022, 2023, 2024)


def purchases(customers: int, seed: int = 0) -> dict[str, NDArray[Any]]:
    """About ten rows for each customer. City sizes follow Zipf's law, and a few customers shop in two."""
    random = np.random.default_rng(seed)
    visits = random.poisson(10 * random.lognormal(-0.5, 1, customers))
    customer = random.permutation(np.repeat(np.arange(customers), visits))
    popularity = np.cumsum(1 / np.arange(1, len(CITIES) + 1))
    two_cities = np.searchsorted(popularity, random.uniform(0, popularity[-1], (customers, 2)))
    chance_of_travel = 0.3 * (random.random(customers) < 0.05)
    city = two_cities[customer, (random.random(customer.size) < chance_of_travel[customer]).astype(int)]
    prices, habits = random.lognormal(0, 0.25, len(CITIES)), random.lognormal(0, 0.5, customers)
    return {
        "customer": customer,
        "city": CITIES[city],
        "year": random.choice(YEARS, customer.size),
        "amount": np.round(prices[city] * habits[customer] * random.lognormal(np.log(60), 0.8, city.size), 2),
    }
