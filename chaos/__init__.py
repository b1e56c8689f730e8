"""The fault harness. It aims only at loopback servers that it starts, and stops by itself."""
