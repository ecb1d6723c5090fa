import pytest


@pytest.fixture(scope="session")
def start_cluster():
    distributed = pytest.importorskip("distributed")

    def start(n_workers, **options):
        return distributed.LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address=None,
            silence_logs=50,
            **options,
        )

    return start


@pytest.fixture(scope="module")
def client(start_cluster):
    """Two workers on threads of this process. They still talk through sockets, by pickle."""
    cluster = start_cluster(2, processes=False, memory_limit=None)
    with cluster, cluster.get_client() as client:
        yield client
