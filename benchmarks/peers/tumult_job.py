"""The reference job in Tumult Analytics 0.21, on a local Spark.

    python tumult_job.py PURCHASES.parquet GROUPS.csv OUT.csv

Tumult limits groups over one column, so city and year are joined into one key.
"""

import csv
import os
import sys
import tempfile

import tmlt.analytics as tumult
from pyspark.sql import SparkSession, functions

source, groups, out = sys.argv[1:]
with open(groups) as file:
    keys = ["/".join(row) for row in list(csv.reader(file))[1:]]

os.environ["PYSPARK_PYTHON"] = sys.executable
with tempfile.TemporaryDirectory() as folder:
    settings = {
        "spark.master": "local[*]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": str(2 * os.cpu_count()),
        "spark.sql.warehouse.dir": folder,
    }
    rows = SparkSession.builder.config(map=settings).getOrCreate().read.parquet(source)
    rows = rows.select("customer", "amount", functions.concat_ws("/", "city", "year").alias("key"))
    session = tumult.Session.from_dataframe(
        tumult.PureDPBudget(1), "t", rows, tumult.AddRowsWithID("customer")
    )
    limited = tumult.QueryBuilder("t").enforce(tumult.MaxGroupsPerID("key", 3))
    grouped = limited.enforce(tumult.MaxRowsPerGroupPerID("key", 10)).groupby(
        tumult.KeySet.from_dict({"key": keys})
    )
    counts, sums = (
        session.evaluate(query, tumult.PureDPBudget(0.5)).toPandas().set_index("key")
        for query in (grouped.count(name="count"), grouped.sum("amount", low=0, high=500, name="sum"))
    )
result = counts.join(sums)
result.assign(mean=result["sum"] / result["count"].clip(lower=1)).to_csv(out)
