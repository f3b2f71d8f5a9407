"""Units as instruments and their exports spell them."""

import functools
import re
import unicodedata

from tjagent.protocol.units import FOOT_M, KPA_PER_M, unit_named

Size = tuple[str, float]  # A dimension, and the size in the first unit of it.

_OTHERS: dict[str, Size] = {
    **dict.fromkeys(("mca", "mce", "mwg", "mws", "米水柱"), ("length", 1)),
    **dict.fromkeys(("mbar", "hpa"), ("length", 0.1 / KPA_PER_M)),
    **dict.fromkeys(("pa", "帕"), ("length", 0.001 / KPA_PER_M)),
    **dict.fromkeys(("mmh2o", "mmwc"), ("length", 0.001)),
    **dict.fromkeys(("fth2o", "ftwc"), ("length", FOOT_M)),
    # Heights above a datum, which a head is, and a pressure or a tank's level is not.
    **dict.fromkeys(("maod", "mod", "masl", "mahd"), ("height", 1)),
    **dict.fromkeys(("t", "kl"), ("volume", 1)),
    **dict.fromkeys(("ft3", "cf"), ("volume", FOOT_M**3)),
    "ml": ("volume", 1000),  # No meter in a network counts millilitres.
    **dict.fromkeys(("sec",), ("time", 1 / 3600)),
    **dict.fromkeys(("分",), ("time", 1 / 60)),
    **dict.fromkeys(("时",), ("time", 1)),
    **dict.fromkeys(("日",), ("time", 24)),
}
_GAUGE = re.compile(r"(?<=bar|psi|kpa|mpa)(?:g|\(g\))$")
_UNIT_LIKE = re.compile(r"(?i)[/%°帕米吨升方]|pa$|bar|psi|hg|h2o|^[a-z]{1,4}\d?$")
_PLAIN_WORDS = {"avg", "mean", "raw", "pv", "val", "out", "east", "west", "main", "new", "old"}


@functools.lru_cache(1024)
def size_of(unit: str) -> Size | None:
    if known := unit and unit_named(unit):
        return known.dimension, known.size
    plain = _GAUGE.sub("", re.sub(r"\s", "", unicodedata.normalize("NFKC", unit[:40]).lower()))
    if many := re.fullmatch(r"(?:万|10\^?4)(.+)", plain):
        return (each := size_of(many[1])) and (each[0], each[1] * 10_000)
    if rate := re.fullmatch("([^/每]+)[/每]([^/每]+)", plain):
        match size_of(rate[1]), size_of(rate[2]):
            case ("volume", cubic_metres), ("time", hours):
                return "flow", cubic_metres / hours / 3.6
    return _OTHERS.get(plain) or (size_of(plain) if plain != unit else None)


def may_be_a_unit(words: str) -> bool:
    """As against a remark in brackets, such as `P1 (inlet)`."""
    return bool(size_of(words) or _UNIT_LIKE.search(words)) and words.lower() not in _PLAIN_WORDS
