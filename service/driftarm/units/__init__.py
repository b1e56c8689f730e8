"""What is held about one unit, and erasing it."""
