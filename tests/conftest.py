import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from contextlib import contextmanager
from types import SimpleNamespace
from uuid import uuid4

import pytest
import redis
from hypothesis import settings

from driftarm.embedded.server import embedded_server
from tests.clocked import Clock, serving_here
from tests.redis_servers import cluster
from tests.support import redis_program, serving

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


ON_CLUSTER = bool(os.environ.get("TEST_CLUSTER"))


@contextmanager
def running_redis(folder):
    """Yields the options that name it. With TEST_CLUSTER set, it is a cluster of three."""
    if ON_CLUSTER:
        with cluster(folder) as nodes:
            yield "--redis-url", nodes[0].url, "--redis-cluster"
    else:
        with embedded_server(redis_program(), folder) as url:
            yield "--redis-url", url


@pytest.fixture(scope="session")
def redis_options(tmp_path_factory):
    """For the Redis that most tests share."""
    with running_redis(tmp_path_factory.mktemp("redis")) as options:
        yield options


@pytest.fixture
def store(redis_options):
    with (redis.RedisCluster if ON_CLUSTER else redis.Redis).from_url(redis_options[1]) as client:
        yield client


@pytest.fixture
def own_redis_url(tmp_path):
    """A Redis that no other test's learner is watching."""
    with embedded_server(redis_program(), tmp_path / "redis") as url:
        yield url


@pytest.fixture
def own_store(own_redis_url):
    with redis.from_url(own_redis_url) as client:
        yield client


@pytest.fixture(scope="session")
def service(redis_options):
    with serving(*redis_options) as running:
        yield running


@pytest.fixture(scope="session")
def replica(redis_options):
    """A second service on the same Redis."""
    with serving(*redis_options) as running:
        yield running


@contextmanager
def creating_bandits(service):
    """Yields a function that creates a bandit and returns its name. They are all deleted afterwards."""
    names = []

    def create(config=None):
        names.append(uuid4().hex)
        assert service.put(f"/bandits/{names[-1]}", json=config or {}).status_code == 201
        return names[-1]

    yield create
    for name in names:
        service.delete(f"/bandits/{name}")


@pytest.fixture
def new_bandit(service):
    with creating_bandits(service) as create:
        yield create


@pytest.fixture(scope="session")
def clocked_replicas(tmp_path_factory):
    clock = Clock()
    with (
        running_redis(tmp_path_factory.mktemp("clocked")) as options,
        serving_here(options, clock) as first,
        serving_here(options, clock) as second,
        (redis.RedisCluster if ON_CLUSTER else redis.Redis).from_url(options[1]) as store,
    ):
        yield clock, store, first, second


@pytest.fixture
def clocked(clocked_replicas):
    """Two replicas on a Redis of their own. `advance` moves their clock on, so no test waits for a window."""
    clock, store, *replicas = clocked_replicas
    with creating_bandits(replicas[0]) as create:
        yield SimpleNamespace(
            service=replicas[0],
            replicas=replicas,
            store=store,
            clock=clock,
            advance=clock.advance,
            new_bandit=create,
        )
