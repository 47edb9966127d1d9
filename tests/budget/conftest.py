import pytest

from hushstat.budget.ledger import Ledger


@pytest.fixture
def ledger(ledger_path):
    with Ledger() as opened:
        yield opened
