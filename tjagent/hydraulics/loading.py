"""Turns a user's EPANET text into a Model, or says which line is wrong."""

import json
import re
from pathlib import Path

import attrs
import numpy as np
from epanet import toolkit as en

from tjagent.hydraulics.engine import Engine
from tjagent.hydraulics.inp import (
    COSMETIC_SECTIONS,
    LINK_SECTIONS,
    NODE_SECTIONS,
    Inp,
    Line,
    Remark,
    parse_inp,
)
from tjagent.hydraulics.model import Model
from tjagent.hydraulics.network import Network
from tjagent.hydraulics.notes import some_of
from tjagent.hydraulics.reading import Names, read_network
from tjagent.hydraulics.toolkit import opened

MAX_ELEMENTS = 1_000_000
_FAULT = re.compile(r"Error (\d+): (.*?):?\s*\n(.*)")


class BadModel(Exception):
    def __init__(self, text: str, line: int | None = None) -> None:
        super().__init__(text, line)
        self.remark = Remark(text, line)


def prepare_model(text: str, folder: Path) -> tuple[Network, list[Remark]]:
    """Write the files of `Model(folder)`, and say what was assumed. Raises BadModel."""
    inp = parse_inp(text)
    _check_outline(inp)
    model, names = Model(folder), _names(inp)
    model.names_file.write_text(json.dumps(attrs.asdict(names)))
    network = _read_through_engine(inp, model, names)
    if network.islands.any():
        islands = network.node_ids(np.flatnonzero(network.islands))
        text = f"{len(islands)} junction(s) are joined to no tank or reservoir, and get no water"
        inp.remarks.append(Remark(f"{text}: {some_of(islands, 20)}."))
    return network, inp.remarks


def _check_outline(inp: Inp) -> None:
    if not inp.lines(*NODE_SECTIONS) or not inp.lines(*LINK_SECTIONS):
        raise BadModel(
            "It is not an EPANET model: it needs nodes under [JUNCTIONS] and links under [PIPES]. "
            "In EPANET, use File > Export > Network."
        )
    if not inp.lines("RESERVOIRS", "TANKS"):
        raise BadModel("The model has no reservoir or tank, so no water can enter it.")
    if len(inp.lines(*NODE_SECTIONS, *LINK_SECTIONS)) > MAX_ELEMENTS:
        raise BadModel(f"The model has more than {MAX_ELEMENTS:,} nodes and links.")
    # The engine would fill in a length, a diameter or a roughness of its own without a word.
    for line in inp.lines("PIPES"):
        if len(line.words) < 6:
            needs = "A pipe needs an id, two nodes, a length, a diameter and a roughness"
            raise BadModel(f"{needs}: `{' '.join(line.words)[:120]}`.", line.number)


def _names(inp: Inp) -> Names:
    tags: dict[str, dict[str, str]] = {"NODE": {}, "LINK": {}}
    for line in inp.lines("TAGS"):
        if len(line.words) > 2 and line.words[0].upper() in tags:
            tags[line.words[0].upper()][line.words[1]] = " ".join(line.words[2:])
    return Names({alias: name for name, alias in inp.aliases.items()}, tags["NODE"], tags["LINK"])


def _read_through_engine(inp: Inp, model: Model, names: Names) -> Network:
    report = model.folder / "report.txt"
    try:
        while True:
            model.inp.write_text(inp.text(), encoding="utf-8")
            try:
                with opened(model.inp, report) as handle:
                    network = read_network(handle, names)
                    en.setreport(handle, "MESSAGES YES")
                    Engine(handle, network).start()  # Only this checks curves and tank levels.
                    return network
            except Exception as error:
                faults = _FAULT.findall(report.read_text(encoding="utf-8", errors="replace"))
                if not faults:
                    raise BadModel(f"EPANET cannot read the model: {error}.") from None
                _skip_cosmetic_faults(inp, faults)
    finally:
        report.unlink(missing_ok=True)


def _skip_cosmetic_faults(inp: Inp, faults: list[tuple[str, str, str]]) -> None:
    """Drop the lines that cannot change a result. Raises BadModel for any other."""
    # Of equal lines the last is kept, since it is the one that repeats an id.
    lines = {
        (section, inp.written(section, line)): line
        for section, section_lines in inp.sections.items()
        for line in section_lines
    }
    skipped: list[Line] = []
    for code, text, echo in faults:
        if code == "200" and skipped:
            continue
        named = re.search(r"\[(\w+)\]", text)
        section = named[1] if named else "RULES"
        line = lines.get((section, " ".join(echo.partition(";")[0].split())))
        for name, alias in inp.aliases.items():
            text = text.replace(alias, name)
        text = " ".join(text.removesuffix(" section").split())
        text = text[:1].upper() + text[1:]
        if line is None:
            raise BadModel(f"{text}.")
        if section not in COSMETIC_SECTIONS:
            hint = " Decimals take a point." if re.search(r"\d,\d", text) else ""
            raise BadModel(f"{text}: `{' '.join(line.words)[:120]}`.{hint}", line.number)
        if not skipped:
            inp.remarks.append(Remark(f"{text}: such lines were skipped.", line.number))
        skipped.append(line)
    bad = [line.words for line in skipped]
    for section in COSMETIC_SECTIONS:
        inp.sections[section] = [line for line in inp.sections[section] if line.words not in bad]
