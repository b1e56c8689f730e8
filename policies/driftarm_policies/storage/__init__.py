"""Snapshots and tickets as bytes, in the present format and in every released one."""
