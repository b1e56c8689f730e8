"""Load tests and speed benchmarks. Each starts its own servers on loopback, and stops by itself."""
