import pytest
from support.services import hdfs, s3  # noqa: F401
from support.storage import server_for


@pytest.fixture
def server(request, scheme):
    return server_for(scheme, request)


@pytest.fixture
def url(server, scheme):
    return server.fresh_url(scheme)
