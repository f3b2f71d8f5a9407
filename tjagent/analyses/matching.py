"""How well a name as someone typed it fits a name or an address in the project. No I/O."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")

_HAN = "\u4e00-\u9fff"
_WORD = re.compile(rf"\d+|[{_HAN}]+|[^\W\d_{_HAN}]+")
_FILLERS = frozenset(
    (
        "the",
        "a",
        "our",
        "no",
        "号",
        "at",
        "on",
        "of",
        "in",
        "by",
        "near",
        "outside",
        "opposite",
        "s",
    )
)
_BESIDE = re.compile(
    "(?:大?门口|门前|旁边|附近|那边|那儿|那里|这里|对面|前面|外面)的?(?:[那这][根段条])?(?:水?管[子道线]?)?$"
    "|[那这][个台座块]|的"
    r"|^(?:the )?(?:pipe|main|line) (?:feeding|serving|supplying|into|to|outside|at|by|near|on|in) "
)
_FULL = {
    "rd": "road", "st": "street", "ave": "avenue", "ln": "lane", "center": "centre",
    "works": "waterworks", "peoples": "people", "childrens": "children",
}  # fmt: skip
CRITICAL = re.compile(
    r"(?:the |our )?(?:critical|key|sensitive|priority) (?:customer|user|account)s?"
    "|(?:重要|重点|关键)(?:用户|单位)",
    re.IGNORECASE,
)
# Another of these makes another place, and no typo.
_TELLING = frozenset("东南西北上下大中小新老高低左右前后内外一二三四五六七八九十")
_TELLING_WORDS = frozenset(("north", "south", "upper", "lower", "inlet", "outlet", "first"))
_KINDS_OF_PLACE = (
    ("hospital", "医院"),
    ("care home", "nursing home", "old people home", "养老院", "敬老院"),
    ("middle school", "secondary school", "high school", "中学"),
    ("primary school", "elementary school", "小学"),
    ("fire station", "fire hall", "fire brigade", "消防站", "消防队"),
    ("dialysis", "dialysis unit", "dialysis centre", "透析", "血透", "血透中心"),
    ("school", "学校", "小学", "中学"),
    ("kindergarten", "nursery", "幼儿园"),
    ("market", "菜市场", "农贸市场", "市场"),
    ("factory", "工厂"),
    ("waterworks", "treatment plant", "plant", "水厂", "自来水厂", "出厂", "出厂水"),
    ("hotel", "宾馆", "酒店"),
    ("university", "大学"),
)


def words_of(text: str) -> list[str]:
    plain = _BESIDE.sub("", unicodedata.normalize("NFKC", text).casefold().strip())
    words = (_FULL.get(word, word) for word in _WORD.findall(plain))
    return [word.lstrip("0") or "0" for word in words if word not in _FILLERS]


def best_fits(said: str, texts: Iterable[tuple[str, Item]], *, whole: bool = False) -> list[Item]:
    """The items whose texts fit best. A text may hold a name in both languages.

    In order: the same words; all that was said, and more; all of the text, within what was said;
    one typo in a word; a kind of place under another name; a Chinese name cut short. Numbers must
    always agree. With `whole`, only the first will do.
    """
    if not (words := words_of(said)) or all(map(str.isdigit, words)):
        return []
    spoken, numbers = _joined(words), {word for word in words if word.isdigit()}
    named = [(own, item) for text, item in texts if numbers <= set(own := words_of(text))]

    def holds(patterns: Iterable[str]) -> Callable[[list[str]], bool]:
        compiled = [re.compile(pattern) for pattern in patterns]
        return lambda own: all(pattern.search(f" {' '.join(own)} ") for pattern in compiled)

    tests: list[Callable[[list[str]], bool]] = [
        lambda own: spoken in map(_joined, _in_each_language(own)),
        holds(_bounded(word, word) for word in words),
        lambda own: any(
            len(name := _joined(part)) > (5 if name.isascii() else 2)
            and name in spoken
            and numbers.issuperset(word for word in part if word.isdigit())
            for part in _in_each_language(own)
        ),
        holds(_bounded(word, _with_a_typo(word)) for word in words),
        holds(_under_other_names(words)),
        holds([r"[^ \d]{0,3}".join(spoken) if re.fullmatch(f"[{_HAN}]{{3,8}}", spoken) else "$^"]),
    ]
    for test in tests[: 1 if whole else None]:
        if found := [item for own, item in named if test(own)]:
            return found
    return []


def _joined(words: list[str]) -> str:
    return "".join(words)


def _in_each_language(words: list[str]) -> list[list[str]]:
    """Of "130 Xinhua Street 新华街130号": the whole, the English and the Chinese."""
    chinese = next((at for at, word in enumerate(words) if _is_chinese(word)), 0)
    return [words, words[:chinese], words[chinese:]] if chinese else [words]


def _is_chinese(word: str) -> bool:
    return "\u4e00" <= word[0] <= "\u9fff"


def _bounded(word: str, pattern: str) -> str:
    return f"(?:{pattern})" if _is_chinese(word) else f" (?:{pattern}) "


def _with_a_typo(word: str) -> str:
    if word.isdigit() or word in _TELLING_WORDS or len(word) < (3 if _is_chinese(word) else 4):
        return word
    other = f"[^ \\d{''.join(_TELLING)}]"
    forms = []
    for at, character in enumerate(word):
        before, after = word[:at], word[at + 1 :]
        if character not in _TELLING:
            forms.append(f"{before}{other}{after}")
        if not _is_chinese(word):
            forms += [before + after, f"{before}{character}{other}{after}"]
            forms.append(f"{before}{after[:1]}{character}{after[1:]}")
    return "|".join([word, *forms])


def _under_other_names(words: list[str]) -> list[str]:
    for names in _KINDS_OF_PLACE:
        if " ".join(words) in names:  # The narrower kinds come first.
            return ["|".join(_bounded(name, name) for name in names)]
    return ["$^"]
