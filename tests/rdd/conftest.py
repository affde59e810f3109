import pytest

from thresher import SparkContext


@pytest.fixture(scope="module")
def sc():
    with SparkContext("local[2]") as context:
        yield context
