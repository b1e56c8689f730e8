"""Free text is read as its words."""

import re

MAX_WORDS = 128  # distinct ones, of one value

_WORD = re.compile(r"\w+")


def words(text: str) -> list[str]:
    """The distinct words of a text that has a space in it, in lower case. Other text is only a category."""
    return list(dict.fromkeys(_WORD.findall(text.casefold())))[:MAX_WORDS] if " " in text else []
