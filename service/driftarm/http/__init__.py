"""The HTTP routes. They parse requests and format replies, and leave the work to the worker."""
