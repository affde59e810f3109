import pytest
from support.monitor import Workbench


@pytest.fixture
def bench(tmp_path):
    return Workbench(tmp_path)
