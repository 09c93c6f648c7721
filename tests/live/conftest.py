import pytest

from tests.support.cluster import Cluster
from tests.support.controlplane import ControlPlane
from tests.support.kubelet import Kubelets


@pytest.fixture(scope="session")
def shared_cluster():
    """One for each pytest worker."""
    with ControlPlane() as plane, Kubelets(plane.client) as kubelets:
        yield Cluster(plane, kubelets)


@pytest.fixture
def cluster(shared_cluster):
    """A real control plane that holds only its four built-in namespaces. Leave those namespaces' own labels alone."""
    yield shared_cluster
    shared_cluster.empty()
