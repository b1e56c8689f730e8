import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from uuid import uuid4

import pytest
import redis
from hypothesis import settings

from driftarm.embedded.server import embedded_server
from tests.support import redis_program, serving

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with embedded_server(redis_program(), tmp_path_factory.mktemp("redis")) as url:
        yield url


@pytest.fixture
def store(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        yield client


@pytest.fixture
def own_redis_url(tmp_path):
    """A Redis that no other test's learner is watching."""
    with embedded_server(redis_program(), tmp_path / "redis") as url:
        yield url


@pytest.fixture(scope="session")
def service(redis_url):
    with serving("--redis-url", redis_url) as running:
        yield running


@pytest.fixture(scope="session")
def replica(redis_url):
    """A second service on the same Redis."""
    with serving("--redis-url", redis_url) as running:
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
