"""How logs are written."""

from typing import Any


def log_config() -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"main": {"format": "%(asctime)s %(levelname)s %(message)s"}},
        "handlers": {"main": {"class": "logging.StreamHandler", "formatter": "main"}},
        "root": {"handlers": ["main"], "level": "INFO"},
    }
