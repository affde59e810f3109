import pytest
from support.monitor import Workbench


@pytest.fixture
def bench(tmp_path):
    return Workbench(tmp_path)


@pytest.fixture(scope="module")
def browser():
    from support.browser import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    from support.browser import checked_page

    with checked_page(browser) as page:
        yield page
