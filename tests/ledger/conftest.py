import pytest

from hushstat.ledger.ledger import Ledger


@pytest.fixture
def ledger(ledger_path):
    with Ledger() as opened:
        yield opened
