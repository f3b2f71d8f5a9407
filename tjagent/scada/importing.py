"""Turns the SCADA files into columns on disk, parsing each file only once.

Each file becomes a part, named by a digest of all that its reading depends on. The parts are
merged into four flat columns, which hold one device after another, each in order of time. All of
it is a cache: it can be deleted, and is never migrated.
"""

import contextlib
import gc
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import attrs
import numpy as np
from pydantic import BaseModel, PlainSerializer, PlainValidator

from tjagent.hydraulics.progress import report
from tjagent.project.files import MAX_FOLDER_DEPTH, files_under
from tjagent.project.snapshot import Snapshot
from tjagent.project.tables import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, Finding
from tjagent.protocol.server.scada import CleaningRules
from tjagent.scada.devices import Device
from tjagent.scada.files import read_file
from tjagent.scada.readings import Series, find_frozen, find_gaps, find_spikes
from tjagent.scada.strays import Strays, steady_end
from tjagent.scada.times import on_wall_clock, time_text
from tjagent.scada.totalisers import flows_of

COLUMNS = {"times": np.int64, "values": np.float64, "cleaned": np.float64, "marks": np.uint8}
LASTING = "lasting"  # A column for the totalisers alone.
SPIKE, FROZEN = 1, 2
_SETTINGS_OF_FILES = {"time_zone", "encoding", "date_order", "decimal_mark", "exports"}
_READING = np.dtype([("time", np.int64), ("value", np.float64)])
CACHE_VERSION = 2  # Raise it with any change to what is read from a file, or to how it is cleaned.
_StoredFinding = Annotated[
    Finding,
    PlainValidator(lambda fields: Finding(**fields)),
    PlainSerializer(lambda finding: attrs.asdict(finding)),
]


class Manifest(BaseModel):
    """What stands beside a part's or the merged readings."""

    spans: dict[str, tuple[int, int]] = {}  # Each device's rows.
    lasting_from: dict[str, int] = {}  # Each totaliser's first row in that column.
    findings: list[_StoredFinding] = []
    unknown_tags: list[str] = []
    unreadable: int = 0
    spikes: int = 0
    frozen: int = 0
    gaps: int = 0
    steady_ends: dict[str, int] = {}  # Of the devices whose newest reading is a lone one.
    strays: list[str] = []  # What every answer should say of readings that were not believed.


@attrs.frozen
class Source:
    path: Path
    name: str  # Under scada/.
    key: str
    written: float
    arrival: int  # On the project's clock. Unlike `written`, no copying program sets it back.


def digest(*parts: object) -> str:
    return hashlib.sha256(repr((CACHE_VERSION, parts)).encode()).hexdigest()[:24]


def list_sources(snapshot: Snapshot, devices: Sequence[Device]) -> list[Source]:
    """In the order in which they were written."""
    settings = snapshot.settings
    basis = digest(devices, settings.model_dump(include=_SETTINGS_OF_FILES))
    folders = snapshot.folder.glob("[sS][cC][aA][dD][aA]") if snapshot.folder else ()
    sources = []
    for folder in filter(Path.is_dir, sorted(folders)):
        for path in files_under(folder):
            with contextlib.suppress(FileNotFoundError):  # Moved away just now.
                stat = path.stat()
                # A copy may keep the size and modification time of the file that it replaces.
                version = stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino
                name = path.relative_to(folder).as_posix()
                arrival = on_wall_clock(int(stat.st_ctime), settings.zone)
                key = digest(basis, name, version)
                sources.append(Source(path, name, key, stat.st_mtime, arrival))
    return sorted(sources, key=lambda source: source.written)


def import_part(source: Source, parts: Path, devices: Sequence[Device], snapshot: Snapshot) -> None:
    """Its manifest is written last, so that a part that has one is whole."""
    done = parts / f"{source.key}.json"
    if done.exists():
        return
    manifest = Manifest()
    with done.with_suffix(".bin").open("wb") as file:
        if source.path.suffix.lower() in TEXT_SUFFIXES + WORKBOOK_SUFFIXES:
            report(f"Importing {source.path.name}")
            with _no_cycle_search():
                contents = read_file(source.path, source.name, devices, snapshot.settings)
            manifest.unknown_tags = contents.unknown_tags
            manifest.unreadable = contents.unreadable
            by_id, strays = {device.id: device for device in devices}, Strays(source.arrival)
            for id_, pieces in contents.readings.items():
                first = file.tell() // _READING.itemsize
                for piece in pieces:
                    believed = strays.without(by_id[id_], *piece)
                    file.write(np.rec.fromarrays(believed, dtype=_READING).tobytes())
                manifest.spans[id_] = first, file.tell() // _READING.itemsize
            set_aside = [Finding("skipped", source.name, text) for text in strays.reports()]
            manifest.findings, manifest.strays = (
                contents.findings + set_aside,
                [*map(str, set_aside)],
            )
        else:
            text = "Only .csv and .xlsx files are read. Save it as one."
            if is_folder := source.path.is_dir():
                text = f"It cannot be opened, or lies over {MAX_FOLDER_DEPTH} folders deep."
            is_data = is_folder or source.path.suffix.lower() in (".xls", ".ods")
            manifest.findings = [Finding("error" if is_data else "skipped", source.name, text)]
    unfinished = done.with_suffix(".tmp")
    unfinished.write_text(manifest.model_dump_json(), "utf-8")
    unfinished.rename(done)


@contextlib.contextmanager
def _no_cycle_search() -> Iterator[None]:
    """Rows make no cycles, and searching them for some takes half of a long file's time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def merge_parts(
    sources: Sequence[Source],
    parts: Path,
    target: Path,
    devices: Sequence[Device],
    rules: CleaningRules,
) -> None:
    """Holds one device's readings in memory at a time."""
    merged = Manifest()
    manifests = {}
    for source in sources:
        part = Manifest.model_validate_json((parts / f"{source.key}.json").read_bytes())
        manifests[parts / f"{source.key}.bin"] = part
        merged.findings += part.findings
        merged.unknown_tags = list(dict.fromkeys(merged.unknown_tags + part.unknown_tags))
        merged.unreadable += part.unreadable
        merged.strays += part.strays
    arrival = max((source.arrival for source in sources), default=0)
    with contextlib.ExitStack() as stack:
        files = {name: stack.enter_context((target / name).open("wb")) for name in COLUMNS}
        lasting = stack.enter_context((target / LASTING).open("wb"))
        row = 0
        for device in devices:
            series = _in_order(device, list(_pieces(device.id, manifests)), merged.findings)
            if device.is_totaliser:
                series = _counted(device, series, merged.findings)
                merged.lasting_from[device.id] = lasting.tell() // series.times.itemsize
                np.asarray(series.lasting).tofile(lasting)
            if len(series) and (end := steady_end(series.times, arrival)) < series.times[-1]:
                merged.steady_ends[device.id] = end
            spikes, cleaned = find_spikes(series, series.values, rules.spike_factor)
            frozen = find_frozen(series, series.values, rules.frozen_hours * 3600)
            cleaned = np.where(frozen, np.nan, np.where(spikes, cleaned, series.values))
            marks = np.where(frozen, FROZEN, spikes * SPIKE)
            for name, column in zip(
                COLUMNS, (series.times, series.values, cleaned, marks), strict=True
            ):
                np.asarray(column, COLUMNS[name]).tofile(files[name])
            merged.spans[device.id] = row, row + len(series)
            row += len(series)
            merged.spikes += int(np.sum(marks == SPIKE))
            merged.frozen += int(frozen.sum())
            merged.gaps += len(find_gaps(series.times))
    (target / "manifest.json").write_text(merged.model_dump_json(), "utf-8")


def _counted(device: Device, index: Series, findings: list[Finding]) -> Series:
    flows, breaks = flows_of(index, device.factor_from(device.file_unit) or 1)
    if len(breaks):
        text = (
            f"The index of {device.id} broke off {len(breaks)} time(s), first after "
            f"{time_text(breaks[0])}, as when a meter is changed. Those steps have no flow."
        )
        findings.append(Finding("assumed", "scada", text))
    return flows


def _pieces(device_id: str, manifests: dict[Path, Manifest]) -> Iterator[np.ndarray]:
    for path, manifest in manifests.items():
        if span := manifest.spans.get(device_id):
            yield np.fromfile(path, _READING, span[1] - span[0], offset=span[0] * _READING.itemsize)


def _in_order(device: Device, pieces: list[np.ndarray], findings: list[Finding]) -> Series:
    """Of the readings that share a time, the last one read stands."""
    readings = np.concatenate([np.empty(0, _READING), *pieces])
    order = np.argsort(readings["time"], kind="stable")
    times, values = readings["time"][order], readings["value"][order]
    repeated = np.diff(times) == 0
    if (clashes := np.flatnonzero(repeated & ~np.isclose(values[:-1], values[1:]))).size:
        text = (
            f"{device.id} has different values for the same time ({len(clashes)} in all, first at "
            f"{time_text(times[clashes[0]])}). That of the later row, or the newer file, is used."
        )
        findings.append(Finding("assumed", "scada", text))
    series = Series(device.id, device.element, device.quantity, device.unit, times, values)
    return series.select(np.append(~repeated, True)) if repeated.any() else series
