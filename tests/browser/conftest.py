"""Every page is tried in Chromium over plain HTTP, and in Firefox behind an HTTPS proxy on a sub-path."""

import shutil

import pytest

from tests.backends.conftest import need
from tests.browser.browsing import DESKTOP, Chromium, Firefox
from tests.browser.proxy import own_certificate, running_proxy
from tests.server.conftest import folder, serve

__all__ = ["folder", "serve"]

FORGET = "localStorage.clear(); sessionStorage.clear(); indexedDB.deleteDatabase('hushstat')"


@pytest.fixture(scope="session", params=[Chromium, Firefox], ids=["chromium", "firefox"])
def started(request, tmp_path_factory):
    need(all(map(shutil.which, (*request.param.PROGRAMS, "openssl"))), request.param.__name__)
    with request.param(tmp_path_factory.mktemp("downloads")) as browser:
        yield browser


@pytest.fixture
def browser(started):
    started.resize(DESKTOP)
    yield started
    if started.current_url.startswith("http"):
        started.execute_script(FORGET)  # in case a later test gets the same port
    faults = started.faults()
    started.get("about:blank")
    assert not faults


@pytest.fixture
def proxy(started, tmp_path):
    where = ("/tools/stats", own_certificate(tmp_path)) if isinstance(started, Firefox) else ()
    with running_proxy(*where) as running:
        yield running
    assert not running.strays


@pytest.fixture
def publish(serve, proxy):
    """Starts a server behind the proxy, in place of the one before it."""

    def start(*arguments, **settings):
        proxy.site = serve(*arguments, **settings)
        return proxy.site

    return start
