import distributed
import pytest

from tests.cli.conftest import run as run


@pytest.fixture(scope="package")
def cluster():
    """Two worker processes. Where PoCL is the driver, it offers them two devices of one core each."""
    two_devices = {"POCL_DEVICES": "pthread pthread", "POCL_MAX_PTHREAD_COUNT": "1"}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0", env=two_devices
    ) as started:
        yield started


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as connected:
        connected.wait_for_workers(2)
        yield connected
