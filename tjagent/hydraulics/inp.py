"""Rewrites an EPANET file, as people and other programs save it, into one that the engine reads.

No number is touched. The engine needs UTF-8, ids of at most 31 bytes, sections that it knows, and
nodes before the links that join them.
"""

import re
import unicodedata
from collections.abc import Iterator

import attrs

MAX_ID_BYTES = 31
MAX_COMMENT_BYTES = 240
PATTERN_VALUES_PER_LINE = 24  # The engine silently drops what follows a line's 40th word.

NODE_SECTIONS = ("JUNCTIONS", "RESERVOIRS", "TANKS")
LINK_SECTIONS = ("PIPES", "PUMPS", "VALVES")
# A fault in one of these cannot change a result.
COSMETIC_SECTIONS = ("TAGS", "COORDINATES", "VERTICES", "LABELS", "BACKDROP")
SECTIONS = (
    "TITLE", *NODE_SECTIONS, *LINK_SECTIONS, "PATTERNS", "CURVES", "DEMANDS", "EMITTERS",
    "LEAKAGE", "STATUS", "ROUGHNESS", "CONTROLS", "RULES", "ENERGY", "QUALITY", "SOURCES",
    "REACTIONS", "MIXING", "TIMES", "OPTIONS", *COSMETIC_SECTIONS,
)  # fmt: skip
# These would have the engine read or write a file that the model names.
_FILE_OPTIONS = ("HYDR", "MAP", "VERI")
_HEADER = re.compile(r"\[\s*([^\]]*?)\s*\]")
_WORD = re.compile(r'"([^"]*)"|(\S+)')


@attrs.frozen
class Remark:
    """Something that was assumed or skipped."""

    text: str
    line: int | None = None


@attrs.define
class Line:
    number: int
    words: list[str]
    comment: str = ""


@attrs.define
class Inp:
    sections: dict[str, list[Line]]
    remarks: list[Remark]
    aliases: dict[str, str] = attrs.Factory(dict)  # An id -> what the engine calls it.

    def lines(self, *sections: str) -> list[Line]:
        return [line for section in sections for line in self.sections[section]]

    def written(self, section: str, line: Line) -> str:
        words = line.words
        if section == "TITLE":
            return _clip(" ".join(words), 78)
        if section == "LABELS":
            words = [f'"{word}"' if at == 2 else word for at, word in enumerate(words)]
        return " ".join([self.aliases.get(word, word) for word in words])

    def text(self) -> str:
        return "\n".join(self._text_lines()) + "\n"

    def _text_lines(self) -> Iterator[str]:
        for section, lines in self.sections.items():
            if lines:
                yield f"[{section}]"
            for line in lines:
                comment = line.comment and f" ;{_clip(line.comment, MAX_COMMENT_BYTES)}"
                yield self.written(section, line) + comment
        yield "[REPORT]\nSummary No\n[END]"


def parse_inp(text: str) -> Inp:
    inp = Inp({section: [] for section in SECTIONS}, [])
    section = None
    text = unicodedata.normalize("NFC", text)
    for number, raw in enumerate(
        re.split(r"\r*\n|\r", re.sub("[\0\x1a\ufeff\u200b]", "", text)), 1
    ):
        content, _, comment = raw.partition(";")
        if not (content := content.strip()):
            continue
        if header := _HEADER.match(content):
            section = header[1].upper()
            if section == "END":
                break
            if section not in SECTIONS and section != "REPORT":
                skipped = f"Section [{header[1][:40]}] is not one of EPANET's, and was skipped."
                inp.remarks.append(Remark(skipped, number))
        elif section in inp.sections:
            quoted = '"' in content
            words = [a or b for a, b in _WORD.findall(content)] if quoted else content.split()
            if words := [word for word in words if word]:
                inp.sections[section].append(Line(number, words, comment.strip()))
    _tidy_options(inp)
    _wrap_patterns(inp)
    _alias_ids(inp)
    return inp


def _tidy_options(inp: Inp) -> None:
    options = inp.sections["OPTIONS"]
    for line in [line for line in options if line.words[0].upper().startswith(_FILE_OPTIONS)]:
        options.remove(line)
        inp.remarks.append(
            Remark(f"Option {line.words[0]} names another file, and was skipped.", line.number)
        )
    if not any(line.words[0].upper().startswith("UNIT") and line.words[1:] for line in options):
        inp.remarks.append(
            Remark("No Units line under [OPTIONS]: GPM and feet were assumed, as EPANET does.")
        )


def _wrap_patterns(inp: Inp) -> None:
    inp.sections["PATTERNS"] = [
        Line(line.number, [line.words[0], *line.words[start : start + PATTERN_VALUES_PER_LINE]])
        for line in inp.sections["PATTERNS"]
        for start in range(1, len(line.words), PATTERN_VALUES_PER_LINE)
    ]


def _alias_ids(inp: Inp) -> None:
    ids = [
        line.words[0] for line in inp.lines(*NODE_SECTIONS, *LINK_SECTIONS, "PATTERNS", "CURVES")
    ]
    ids += [line.words[-1] for line in inp.sections["RULES"] if line.words[0].upper() == "RULE"]
    for name in dict.fromkeys(ids):
        if not fits_engine(name):
            stem = _clip(re.sub(r'[\s"]', "_", name), MAX_ID_BYTES - 7)
            inp.aliases[name] = f"{stem}~{len(inp.aliases) + 1}"


def fits_engine(name: str) -> bool:
    return len(name.encode()) <= MAX_ID_BYTES and not re.search(r'[\s;]|^["\[]', name)


def _clip(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")
