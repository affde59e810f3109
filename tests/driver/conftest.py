import pytest

from thresher import SparkConf, SparkContext


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


@pytest.fixture(scope="module")
def sc(scratch):
    with SparkContext("local[2]", conf=SparkConf().set("spark.local.dir", str(scratch))) as context:
        yield context


@pytest.fixture
def events(sc):
    """The events of the jobs that a test runs."""
    heard = []
    sc._driver.listeners.append(heard.append)
    yield heard
    sc._driver.listeners.remove(heard.append)
