import pytest

from hushstat.example import purchases
from hushstat.output.tables import write_table


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """Works in a folder that holds purchases.csv."""
    monkeypatch.chdir(tmp_path)
    write_table(purchases(3000), tmp_path / "purchases.csv")
    return tmp_path / "purchases.csv"
