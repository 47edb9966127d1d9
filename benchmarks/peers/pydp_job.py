"""The reference job in PyDP, which leaves grouping and limits to pandas: pydp_job.py PURCHASES GROUPS OUT"""

import sys

import pandas as pd
from pydp.algorithms.laplacian import BoundedSum, Count

purchases, groups, out = sys.argv[1:]
rows = pd.read_parquet(purchases).sample(frac=1)
by_cell = rows.groupby(["customer", "city", "year"], sort=False)
rows["cell"], rows["place"] = by_cell.ngroup(), by_cell.cumcount()
cells = rows.loc[rows["place"] == 0, ["customer", "cell"]].sample(frac=1).groupby("customer").head(3)
rows = rows[(rows["place"] < 10) & rows["cell"].isin(cells["cell"])]
amounts = {key: column.tolist() for key, column in rows.groupby(["city", "year"])["amount"]}

table = pd.read_csv(groups)
lists = [amounts.get(key, []) for key in zip(table["city"], table["year"], strict=True)]
privacy = {"epsilon": 0.5, "l0_sensitivity": 3, "linf_sensitivity": 10, "dtype": "float"}
table["count"] = [Count(**privacy).quick_result(values) for values in lists]
table["sum"] = [
    BoundedSum(lower_bound=0, upper_bound=500, **privacy).quick_result(values) for values in lists
]
table.assign(mean=table["sum"] / table["count"].clip(lower=1)).to_csv(out, index=False)
