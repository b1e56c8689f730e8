"""Worlds shaped like production traffic, and the peers that a team would try on them."""
