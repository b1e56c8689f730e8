"""Free text is read as its words."""

import re

from driftarm_policies.offers.terms import Terms

MAX_WORDS = 128  # distinct ones, of one value
MAX_READ = 8_192  # characters that are read as words, in one context or one action
MAX_READ_IN_ALL = 200_000  # over the actions of one offer

# Thai and Lao, Burmese, Khmer, kana, Han, and half-width kana.
_UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uff66-\uff9f]"
_FREE_TEXT = re.compile(rf"\s|{_UNSPACED}{{4}}")
_WORD = re.compile(r"\w+")
_BIGRAM = re.compile(f"(?=({_UNSPACED}{{2}}))")


def is_free_text(text: str) -> bool:
    return " " in text or _FREE_TEXT.search(text) is not None


def readable_texts(terms: Terms, lists: int = 1) -> list[tuple[str, str]]:
    """The free texts of one of this many `lists`. If they are too long, each is cut to an equal share."""
    texts = [(name, value) for name, value in terms if type(value) is str and is_free_text(value)]
    allowed = min(MAX_READ, MAX_READ_IN_ALL // lists)
    if not texts or sum([len(text) for _, text in texts]) <= allowed:
        return texts
    share = allowed // len(texts)
    cut = [(name, text if len(text) <= share else _cut(text, share)) for name, text in texts]
    return [(name, text) for name, text in cut if text]


def words(text: str) -> list[str]:
    """The distinct words of a free text, in lower case.

    In a script that has no spaces, each two characters in a row stand in for a word, as in search engines.
    """
    if not is_free_text(text):
        return []
    found = _WORD.findall(text.casefold()) + ([] if text.isascii() else _BIGRAM.findall(text))
    return list(dict.fromkeys(found))[:MAX_WORDS]


def _cut(text: str, length: int) -> str:
    """After a space, if there is one, so that no word is cut in two."""
    return text[: text.rfind(" ", 0, length) + 1 or length * (not text.isascii())]
