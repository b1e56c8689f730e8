import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from uuid import uuid4

import pytest
import redis
from hypothesis import settings

from driftarm.embedded.server import embedded_server
from tests.redis_servers import cluster
from tests.support import redis_program, serving

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


ON_CLUSTER = bool(os.environ.get("TEST_CLUSTER"))


@pytest.fixture(scope="session")
def redis_options(tmp_path_factory):
    """For the Redis that most tests share. With TEST_CLUSTER set, it is a cluster of three."""
    folder = tmp_path_factory.mktemp("redis")
    if ON_CLUSTER:
        with cluster(folder) as nodes:
            yield "--redis-url", nodes[0].url, "--redis-cluster"
    else:
        with embedded_server(redis_program(), folder) as url:
            yield "--redis-url", url


@pytest.fixture
def store(redis_options):
    with (redis.RedisCluster if ON_CLUSTER else redis.Redis).from_url(redis_options[1]) as client:
        yield client


@pytest.fixture
def own_redis_url(tmp_path):
    """A Redis that no other test's learner is watching."""
    with embedded_server(redis_program(), tmp_path / "redis") as url:
        yield url


@pytest.fixture(scope="session")
def service(redis_options):
    with serving(*redis_options) as running:
        yield running


@pytest.fixture(scope="session")
def replica(redis_options):
    """A second service on the same Redis."""
    with serving(*redis_options) as running:
        yield running


@pytest.fixture
def new_bandit(service):
    """Creates bandits and returns their names, and deletes them afterwards."""
    names = []

    def create(config=None):
        names.append(uuid4().hex)
        assert service.put(f"/bandits/{names[-1]}", json=config or {}).status_code == 201
        return names[-1]

    yield create
    for name in names:
        service.delete(f"/bandits/{name}")
