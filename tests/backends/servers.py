"""A PostgreSQL and a Spark of the tests' own, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

PASSWORD = "s3cret"


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def postgres_programs():
    """The folder of the newest server, which Debian keeps off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    found = debian[-1] if debian else shutil.which("initdb")
    return found and Path(found).resolve().parent


@contextmanager
def running_postgres(*settings):
    """Gives the port. The user `owner` needs PASSWORD."""
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [postgres_programs() / program, "--pgdata=data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, Path(folder, "password")) if user else ():
            shutil.chown(path, user)
        run(
            "initdb",
            "--username=owner",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--locale=C.UTF-8",
            "-N",
        )
        port = free_port()
        own = [f"port={port}", "listen_addresses=127.0.0.1", "unix_socket_directories=''", "fsync=off"]
        run("pg_ctl", "start", "--log=log", "-o", " ".join(f"-c {setting}" for setting in (*own, *settings)))
        try:
            yield port
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


def postgres_url(port, user="owner"):
    return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{port}/postgres"


@contextmanager
def running_spark(folder):
    """A user's own session, which also answers Spark Connect."""
    from pyspark.sql import SparkSession

    settings = {
        "spark.master": "local[2]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": free_port(),
        "spark.sql.warehouse.dir": str(folder),
        "spark.sql.shuffle.partitions": 2,
        "spark.sql.session.timeZone": "America/New_York",
    }
    spark = SparkSession.builder.config(map=settings).getOrCreate()
    try:
        yield spark
    finally:
        spark.stop()
