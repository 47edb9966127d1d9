import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def ledger_path(tmp_path, monkeypatch):
    """Every test gets a throwaway ledger, so none can touch the user's own."""
    path = tmp_path / "state" / "ledger.sqlite"
    monkeypatch.setenv("HUSHSTAT_LEDGER", str(path))
    return path
