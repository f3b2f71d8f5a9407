"""The English and Chinese words that change what a number means."""

import functools
import re

from tjagent.protocol.units import UNITS, Unit, unit_named

# What can be counted: its English nouns in the singular, and its Chinese ones.
_THINGS = {
    "node": ("junction|node", "节点"),
    "pipe": ("pipe|link", "管道|管段|管线"),
    "pump": ("pump", "水泵|泵"),
    "valve": ("valve|link", "阀门|阀"),
    "tank": ("tank|source", "水箱|水池|水塔|水源"),
    "reservoir": ("reservoir|source", "水库|水源|水池"),
    "customer": ("customer", "用户|客户|户"),
    "household": ("household|home", "住户|居民|户"),
    "device": ("device|sensor", "设备|传感器|测点|监测点"),
    "event": ("event|anomalie|anomaly", "异常|事件"),
}
_THING = {
    name: re.compile(rf"(?<![a-z])(?:{english})s?(?![a-z])|{chinese}", re.IGNORECASE)
    for name, (english, chinese) in _THINGS.items()
}
# All of these come in metres, so the unit cannot tell them apart.
_QUANTITY = {
    name: re.compile(rf"(?<![a-z])(?:{english})s?(?![a-z])|{chinese}", re.IGNORECASE)
    for name, (english, chinese) in {
        "pressure": ("pressure", "压力|水压|余压|静压"),
        "elevation": ("elevation", "高程|标高"),
        "length": ("length|long", "长"),
        "diameter": ("diameter", "管径|直径|口径"),
        "level": ("level", "水位|液位"),
        "head": ("head|headloss", "水头"),
    }.items()
}

# Which of an element's values of one quantity is meant. Those of a family exclude each other.
_ROLE = {
    name: re.compile(rf"(?<![a-z])(?:{english})(?![a-z])|{chinese}", re.IGNORECASE)
    for name, (english, chinese) in {
        "min": ("min|minimum|lowest", "最低|最小"),
        "max": ("max|maximum|highest|peak(?:ed|s)?", "最高|最大|峰值"),
        "mean": ("mean|average[ds]?", "平均|均值|日均"),
        "static": ("static", "静压"),
        "residual": ("residual", "剩余|余压"),
    }.items()
}
_LIMIT = re.compile(
    "limit|minimum|threshold|requir|standard|target|criteri|allow|below|under|above|over|exceed"
    "|限|阈值|要求|标准|最低|最小|允许|低于|高于|以下|以上|超过",
    re.IGNORECASE,
)
ROLE_FAMILIES = (frozenset({"min", "max", "mean"}), frozenset({"static", "residual"}))

ANYTHING = frozenset(_THINGS)
ENGLISH_NOUN = "|".join(english for english, _ in _THINGS.values())
CHINESE_NOUN = "|".join(chinese for _, chinese in _THINGS.values())
MEASURE_WORD = "[个条根座台处只家段起项次]"
NO_ADJECTIVE = "at|in|on|of|for|to|from|by|near|and|or|with|is|are|was|were|has|have|the"

_SPELLINGS = {text for unit in UNITS.values() for text in (unit.name, *unit.spellings)}
_LITRES, _METRES, _CUBIC = "(?:litre|liter)s?", "(?:m|metres?|meters?)", "cubic met(?:re|er)s?"
_SPELT_OUT = {
    rf"{_LITRES}(?: per | a |/)second": "L/s",
    rf"(?:{_CUBIC}|m3)(?: per | an )hour|方/小时|方每小时": "m3/h",
    rf"(?:{_CUBIC}|m3)(?: per | a )day|立方米每天": "m3/d",
    rf"{_METRES} per second": "m/s",
    rf"{_METRES} per (?:km|kilomet(?:re|er))|米每(?:公里|千米)": "m/km",
    _CUBIC: "m3",
    "kilomet(?:re|er)s?": "km",
    "millimet(?:re|er)s?": "mm",
    "kilowatt[- ]hours?|度电": "kWh",
}
UNIT = (
    "".join(f"{words}|" for words in _SPELT_OUT)
    + "|".join(
        re.escape(text).replace("/", " ?/ ?")
        for text in sorted(_SPELLINGS - {"", '"', "in"}, key=lambda text: (-len(text), text))
    )
    + r"|in(?! +(?!pipe|main|diam)[a-z\d])"
)

SMALL_NUMBERS = {
    **{
        word: number
        for number, word in enumerate(
            ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven"], 2
        )
    },
    "twelve": 12,
}
CHINESE_DIGITS = {digit: number for number, digit in enumerate("零一二三四五六七八九")} | {"两": 2}
MULTIPLIERS = {"万": 1e4, "亿": 1e8, "thousand": 1e3, "million": 1e6}
MONTHS = [
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
]  # fmt: skip


def _ending(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"(?:(?<![a-z])(?:{english})|{chinese}) *$", re.IGNORECASE)


# Each is searched for in the few characters before a claim, or matched just after it.
HEDGE_BEFORE = _ending(
    r"about|around|roughly|approximately|approx\.|nearly|almost|some", "约|约为|约有|大概|近|~|≈"
)
HEDGE_AFTER = re.compile(" *(?:左右|上下)")
CONDITION_BEFORE = _ending(
    "(?:below|under|above|over|than|with|assuming|assumed|for|threshold of|limit of|top"
    "|drawing|adding)"
    "(?: an?| the)?|(?-i:At)(?: an?)?",
    r"低于|高于|小于|大于|超过|不足|按|取水|假设|假定|前|[<>≤≥]|\n[-| ]*",
)
CONDITION_AFTER = re.compile(" *(?:时|以下|以上|的(?:消防|漏|流量|阈值))")
PERIOD_BEFORE = _ending(
    "from|to|between|and|until|till|after|before|since|through", r"从|自|(?<=\w)[至到]|[-–—~]"
)
PERIOD_AFTER = re.compile(r" *(?:to\b|至|到|之?[前后]|以[前后来]|起|开始|之间|[-–—~] *\d)")
STREET_AFTER = re.compile(r"号|(?: [A-Z][a-z]+){1,3} (?:Street|Road|Avenue|Lane)\b")
# "The three lowest" says how many will be listed, and reports nothing.
PICK_AFTER = re.compile(r" +(?:\w+est|worst|most)\b")
PICK_BEFORE = _ending("top|first|worst|lowest|highest", r"最\w{1,3}的|前")
COUNT_BEFORE = _ending(
    rf"(?:{ENGLISH_NOUN})(?:s| count) *:", rf"(?:{CHINESE_NOUN})(?:总数|数量|数) *[:：为是]?"
)
ELEMENT_BEFORE = _ending(
    rf"(?P<english>{ENGLISH_NOUN})(?: +(?:id|no\.?))? *#?", rf"(?:{CHINESE_NOUN}) *(?:编号|#)?"
)


def unit_of(text: str) -> Unit | None:
    """The meaning of a text that matches UNIT."""
    named = (name for words, name in _SPELT_OUT.items() if re.fullmatch(words, text, re.I))
    return unit_named(next(named, text))


@functools.lru_cache(maxsize=1024)
def names_a_limit(text: str) -> bool:
    return bool(_LIMIT.search(text))


@functools.lru_cache(maxsize=1024)
def roles_in(text: str) -> frozenset[str]:
    return frozenset(name for name, words in _ROLE.items() if words.search(text))


@functools.lru_cache(maxsize=1024)
def things_in(text: str) -> frozenset[str]:
    return frozenset(name for name, words in _THING.items() if words.search(text))


@functools.lru_cache(maxsize=1024)
def quantities_in(text: str) -> frozenset[str]:
    return frozenset(name for name, words in _QUANTITY.items() if words.search(text))
