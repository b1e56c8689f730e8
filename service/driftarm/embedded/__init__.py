"""The Valkey server that `driftarm serve` runs when it is given no Redis."""
