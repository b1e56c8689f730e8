"""The warning, for the log and the dashboard alike, that features are left out of learning."""

SHOWN = 5  # names; a crowd of useless features can have hundreds
SHOWN_LETTERS = 80


def crowding_warning(features: list[str]) -> str:
    names = ", ".join(f"“{_printable(feature[:SHOWN_LETTERS])}”" for feature in features[:SHOWN])
    others = " and others" if len(features) > SHOWN else ""
    return (
        f"Features that are not learned in full: {names}{others}. Either their values seldom recur, or the "
        "policy has no room for them among its columns or embeddings. Group rare values, or send fewer "
        "features."
    )


def _printable(name: str) -> str:
    """A line break in a name would split a line of the log."""
    return name if name.isprintable() else repr(name)[1:-1]
