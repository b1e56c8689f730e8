"""What the service does with a request, whatever protocol brought it."""
