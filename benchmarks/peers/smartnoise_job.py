"""The reference job in SmartNoise SQL 1.0, on the view `sales` of a PostgreSQL server.

    python smartnoise_job.py URL OUT.csv

SmartNoise spends its epsilon on each noisy column, and takes no list of public groups. It cannot read a
column called `year`, so the view calls it `period`.
"""

import csv
import sys

import psycopg2
import snsql

url, out = sys.argv[1:]
table = {
    "max_ids": 30,
    "censor_dims": False,
    "customer": {"type": "int", "private_id": True},
    "city": {"type": "string"},
    "period": {"type": "int"},
    "amount": {"type": "float", "lower": 0, "upper": 500},
}
reader = snsql.from_connection(
    psycopg2.connect(url),
    engine="postgres",
    privacy=snsql.Privacy(epsilon=1 / 3, delta=1e-8),
    metadata={"": {"public": {"sales": table}}},
)
_, *rows = reader.execute(
    "SELECT city, period, COUNT(*), SUM(amount) FROM public.sales GROUP BY city, period"
)
with open(out, "w", newline="") as file:
    writer = csv.writer(file)
    writer.writerow(["city", "year", "count", "sum", "mean"])
    writer.writerows([*row, row[3] / max(row[2], 1)] for row in rows)
