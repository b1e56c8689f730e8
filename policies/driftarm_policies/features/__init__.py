"""From raw features to bounded numeric vectors."""
