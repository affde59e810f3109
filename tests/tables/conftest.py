import pytest

from thresher import SparkContext


@pytest.fixture(scope="module")
def sc():
    with SparkContext("local[2]") as context:
        yield context


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
