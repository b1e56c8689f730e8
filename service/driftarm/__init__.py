"""The driftarm service: HTTP, Redis, the learner and the command line."""
