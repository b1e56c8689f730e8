"""Replicas that run in this process, over real HTTP and a real Redis, under a clock that tests can move."""

import socket
import threading
import time
from contextlib import contextmanager

import uvicorn

from driftarm.http.app import create_app
from driftarm.http.protocol import HttpProtocol
from driftarm.runtime.settings import RedisSettings, WorkerSettings
from driftarm.worker import Worker
from tests.support import Service, eventually


class Clock:
    """It runs as the real one does, `ahead` seconds in front of it."""

    def __init__(self, ahead=0.0):
        self.ahead = ahead

    def __call__(self):
        return time.time() + self.ahead

    def advance(self, seconds):
        self.ahead += seconds


def worker_settings(redis_options):
    redis = RedisSettings(url=redis_options[1], cluster="--redis-cluster" in redis_options)
    return WorkerSettings(redis=redis, decide_timeout_ms=10_000)


@contextmanager
def serving_here(redis_options, clock):
    app = create_app(Worker(worker_settings(redis_options), clock))
    options = {"log_config": None, "ws": "none", "timeout_keep_alive": 600}
    server = uvicorn.Server(uvicorn.Config(app, http=HttpProtocol, proxy_headers=False, **options))
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with Service(listener.getsockname()[1]) as service:
                eventually(lambda: server.started and service.get("/readyz").is_success, 60)
                yield service
        finally:
            server.should_exit = True
            thread.join()
