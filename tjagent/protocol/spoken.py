"""Amounts in words, rewritten with digits: "三十方每小时", "half an hour", "up three tenths"."""

import re

_DIGITS = "零一二三四五六七八九"
_PLACES = {"十": 10, "百": 100, "千": 1000}
_NUMERAL = r"[零一二两三四五六七八九十][零一二两三四五六七八九十百]*(?:千(?![帕米瓦]))?"
_ONES = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen",
    "nineteen",
]  # fmt: skip
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
WORD_NUMBERS = dict(zip([*_ONES, *_TENS], [*range(20), *range(20, 100, 10)], strict=True))
_WORD = rf"\b(?:{'|'.join(WORD_NUMBERS)})\b"
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fifth": 5, "tenth": 10}
_CHANGE = re.compile(
    r"(?:(?P<up>up|增加|上涨|提高|调高|增长|[涨高多])|down|减少|下降|降低|调低|[降低少])了?"
    r"\s*(?:by )?(?P<share>.+)"
)
_MULTIPLES = {
    "2": "doubled?|twice(?: as (?:much|high))?|翻1?[倍番]|加倍",
    "1.5": "half (?:again as much|as much again)",
    "0.5": "half|halved|减半|1半",
}
_LIST_MARK = re.compile(
    r"\s*(?:(?:, )?\b(?:and|or|vs\.?|versus|then)\b|[、，,和或与跟;]|/(?=\d|dn))\s*"
    r"|(?<=[\d%]) +(?=\d)",
    re.IGNORECASE,
)


def chinese_number(numeral: str) -> int:
    """Of "二十八", "两百" or "一百五"."""
    total, digit, place = 0, 0, 1
    for character in numeral.replace("两", "二"):
        if character in _PLACES:
            place = _PLACES[character]
            total, digit = total + (digit or 1) * place, 0
        else:
            digit = _DIGITS.index(character)
            place = place if digit else 1
    return total + digit * max(place // 10, 1)


def with_digits(text: str) -> str:
    """Of lower-case text. What it does not know is left as it is."""
    text = re.sub(_NUMERAL, lambda found: str(chinese_number(found[0])), text)
    text = re.sub(r"(?<=\d)点(?=\d)(?!\d+$)", ".", text)
    text = re.sub(
        rf"{_WORD}(?:[ -]{_WORD})?",
        lambda found: str(sum(WORD_NUMBERS[word] for word in re.split("[ -]", found[0]))),
        text,
    )
    for pattern, rewritten in (
        *((f"^(?:{words})$", number) for number, words in _MULTIPLES.items()),
        (r"^(?:about|around|roughly|x|×)\s*|^大?约|左右$|(?: of)? (?:head|pressure)$|水柱$", ""),
        (r"^(?:每|1个?)(秒|分钟|小时|天|日)([\d.]+)(.+)", r"\2\3每\1"),
        (r"^(\d+)(公斤|米)(半|5)$", r"\1.5\2"),
        (r"(?<=\d)个压$", "公斤"),
        (r"(?<=\d)-(?=[a-z])", " "),
        (r"^an? (?=\w)", "1 "),
        (r"^(\d+) hundred", r"\g<1>00"),
        (r"^(\d+) and a half", r"\1.5"),
        (r"^(\d+)个半", r"\1.5"),
        (r"^half an? |^半个?", "0.5 "),
        (r"(?<=\d) ?times$", ""),
        (r"(?<=\d)\s*个", ""),
        (r"^百分之(.+)", r"\1%"),
        (r"^(\d)成半$", r"\g<1>5%"),
        (r"^(\d+)成$", r"\g<1>0%"),
        (r"^(\d),(\d{3})(?![\d,])(?=\s*(?:gpm|ft|feet|gal))", r"\1\2"),
    ):
        text = re.sub(pattern, rewritten, text)
    fraction = re.fullmatch(rf"(\d+) ({'|'.join(_PARTS)})s?(?: of an? (.+))?", text)
    return f"{int(fraction[1]) / _PARTS[fraction[2]]}{fraction[3] or ''}" if fraction else text


def rise_or_fall(text: str) -> tuple[int, str] | None:
    """The sign and the share of "up 10%" or "减少两成"."""
    found = _CHANGE.fullmatch(text)
    return found and (1 if found["up"] else -1, found["share"])


def listed_amounts(text: str) -> list[str]:
    """Of "8, 10 or 12 inch" and "up 10, 20 and 30%", where all share the words at either end."""
    change = _CHANGE.fullmatch(text)
    listed = re.sub(
        r"(?<![\d,.])(\d),(\d00)\b(?!,\d)", r"\1\2", change["share"] if change else text
    )
    items = filter(None, _LIST_MARK.split(listed))
    way = "" if not change else "up " if change["up"] else "down "
    return [way + item for item in with_the_last_unit(list(items))]


def with_the_last_unit(amounts: list[str]) -> list[str]:
    last = re.fullmatch(r"[\d.,]+([^\d.,].*)", amounts[-1]) if amounts else None
    return [each + last[1] if last and re.fullmatch(r"[\d.,]+", each) else each for each in amounts]
