import tempfile
from pathlib import Path

import pytest
from support.ray_cluster import RayCluster
from support.sessions import Session

NODES = 3


@pytest.fixture(scope="session")
def any_cluster():
    with RayCluster(NODES) as cluster:
        yield cluster


@pytest.fixture
def cluster(any_cluster):
    """With three worker nodes, whatever earlier tests did to it."""
    while len(any_cluster.disks) < NODES:
        any_cluster.add_node()
    return any_cluster


@pytest.fixture
def private(cluster):
    """A folder that only the driver can see."""
    return Path(tempfile.mkdtemp(dir=cluster.private))


@pytest.fixture(scope="module")
def local():
    with Session(f"local[{NODES}]") as session:
        yield session
