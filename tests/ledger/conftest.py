import pytest

from hushstat.ledger.ledger import Ledger
from tests.ledger.ledger_helpers import write_people


@pytest.fixture
def ledger(ledger_path):
    with Ledger() as opened:
        yield opened


@pytest.fixture
def table(tmp_path):
    (tmp_path / "exports").mkdir()
    return write_people(tmp_path / "exports" / "people.csv")
