"""The English and Chinese words that change what a number means."""

import functools
import re

from tjagent.protocol.units import UNITS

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

ENGLISH_NOUN = "|".join(english for english, _ in _THINGS.values())
CHINESE_NOUN = "|".join(chinese for _, chinese in _THINGS.values())
MEASURE_WORD = "[个条根座台处只家段起项次]"
NO_ADJECTIVE = "at|in|on|of|for|to|from|by|near|and|or|with|is|are|was|were|has|have|the"

_SPELLINGS = {text for unit in UNITS.values() for text in (unit.name, *unit.spellings)}
UNIT = (
    "|".join(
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
    "(?:below|under|above|over|than|with|assuming|assumed|for|threshold of|limit of|top)"
    "(?: an?| the)?|(?-i:At)(?: an?)?",
    r"低于|高于|小于|大于|超过|不足|按|假设|假定|前|[<>≤≥]|\n[-| ]*",
)
CONDITION_AFTER = re.compile(" *(?:时|以下|以上|的(?:消防|漏|流量|阈值))")
PERIOD_BEFORE = _ending(
    "from|to|between|and|until|till|after|before|since|by|through", "从|自|至|到|[-–—~]"
)
PERIOD_AFTER = re.compile(r" *(?:to\b|至|到|之?[前后]|以[前后来]|起|开始|之间|[-–—~] *\d)")
ELEMENT_BEFORE = _ending(
    rf"(?P<english>{ENGLISH_NOUN})(?: +(?:id|no\.?))? *#?", rf"(?:{CHINESE_NOUN}) *(?:编号|#)?"
)


@functools.lru_cache(maxsize=1024)
def things_in(text: str) -> frozenset[str]:
    return frozenset(name for name, words in _THING.items() if words.search(text))


@functools.lru_cache(maxsize=1024)
def quantities_in(text: str) -> frozenset[str]:
    return frozenset(name for name, words in _QUANTITY.items() if words.search(text))
