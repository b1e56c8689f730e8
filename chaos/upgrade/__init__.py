"""Checks an upgrade from the last release, by running that release itself beside this code."""
