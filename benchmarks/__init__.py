"""Benchmarks of regret, and of the cost of a decision in process. Run them with `python -m`."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
