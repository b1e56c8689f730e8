"""Numbers as spreadsheets and product feeds write them: grouped, with a currency, or as a percentage."""

import re

_GROUPS = r"\s'\u2019"
_SYMBOL = r"[A-Z]{0,2}[$€£¥₹₩]"
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2},\d{3}")


def _pattern(point: str, group: str) -> re.Pattern[str]:
    # Letters before a whole number make a code, such as SKU 123, and not a price.
    return re.compile(
        rf"(?P<sign>[-+\u2212]?)(?:(?P<before>{_SYMBOL}|[A-Z]{{3}}(?=\s.*[.,]\d\d$))\s?(?P<minus>-?))?"
        rf"(?P<digits>(?:[1-9]\d{{0,2}}(?:[{group}{_GROUPS}]\d{{3}})+|\d+|(?=[{point}]\d))(?:[{point}]\d*)?)"
        rf"(?P<power>[eE][-+]?\d+)?(?:\s?(?P<after>{_SYMBOL}|%|(?<=\s)[A-Z]{{3}}))?"
    )


_WITH_POINT, _WITH_COMMA = _pattern(".", ","), _pattern(",", ".")


def read_number(text: str, decimal_comma: bool | None) -> tuple[float, str | None] | None:
    """Its value and any currency. Unless the user has said which mark is decimal, 1,299 has no value."""
    if not decimal_comma and _PLAIN.fullmatch(text):
        return float(text), None
    found = (_WITH_COMMA if decimal_comma else _WITH_POINT).fullmatch(text)
    if not found or (decimal_comma is None and _EITHER_WAY.fullmatch(found["digits"])):
        return None
    digits = re.sub(r"[^\d,]" if decimal_comma else r"[^\d.]", "", found["digits"]).replace(",", ".")
    sign = "-" if found["minus"] or found["sign"] not in ("", "+") else ""
    value = float(f"{sign}{digits}{found['power'] or ''}")
    return (value / 100, None) if found["after"] == "%" else (value, found["before"] or found["after"])


def looks_like_number(text: str) -> bool:
    """With either decimal mark, or as accountants write a loss."""
    bare = text.removeprefix("(").rstrip(")-")
    return bool(_WITH_POINT.fullmatch(bare) or _WITH_COMMA.fullmatch(bare))


def remedy(text: str, decimal_comma: bool | None) -> str:
    """What would make a number of `text`, which `read_number` has refused."""
    as_point, as_comma = read_number(text, False), read_number(text, True)
    if as_point and as_comma:
        return f"Pass --decimal-comma if it is {as_comma[0]:.15g}, or --decimal-point for {as_point[0]:.15g}."
    if as_point and decimal_comma:
        return "It has a decimal point, so mend it, or leave out --decimal-comma."
    return f"Pass --decimal-comma if it is {as_comma[0]:.15g}." if as_comma else "Mend it, or empty the cell."
