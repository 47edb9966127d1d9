from contextlib import ExitStack

import pytest

from tests.server import serving


@pytest.fixture
def folder(tmp_path):
    """With purchases.csv, noise.json, and the budget `shoppers` in the ledger."""
    serving.write_purchases(tmp_path)
    serving.write_campaign(tmp_path)
    serving.make_budget()
    return tmp_path


@pytest.fixture
def serve(folder):
    """Each call stops the server before it."""
    with ExitStack() as stack:

        def start(sections=serving.PURCHASES + serving.NOISE, wrap=lambda app: app, **settings):
            stack.close()
            config = serving.write_config(folder, sections, **settings)
            return stack.enter_context(serving.in_thread(config, wrap))

        yield start
