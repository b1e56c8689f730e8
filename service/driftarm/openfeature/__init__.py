"""OpenFeature's remote evaluation protocol (OFREP), version 0.3."""
