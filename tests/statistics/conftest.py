import pytest

from tests.audit.conftest import reseed  # noqa: F401


@pytest.fixture(autouse=True)
def repeatable_noise(request):
    """So that a failure can be looked into. The false-alarm rates that the tests state hold for any seed."""
    request.getfixturevalue("reseed")()
