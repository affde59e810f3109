import functools
import sys

import pytest
from support.doors import Site
from support.services import hdfs, s3  # noqa: F401

collect_ignore_glob = [] if sys.platform == "linux" else ["*"]


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """For a front door, the files that it saves and the pauses that it makes when nothing goes wrong."""

    @functools.cache
    def run(door):
        with Site(tmp_path_factory.mktemp(door)) as site:
            site.check_success(watched := site.start(door))
            return site.saved(), watched.pauses

    return run
