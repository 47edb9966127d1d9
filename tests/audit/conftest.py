import random
from types import SimpleNamespace

import pytest

from hushstat.noise import entropy
from tests.backends.conftest import postgres  # noqa: F401


@pytest.fixture
def reseed(monkeypatch):
    """Gives a function that makes the noise repeatable from there on, which no public path allows."""
    return lambda seed=0: monkeypatch.setattr(
        entropy, "os", SimpleNamespace(urandom=random.Random(seed).randbytes)
    )
