"""A project's imported readings. A window costs a binary search, however many rows there are."""

import contextlib
import fcntl
import functools
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import attrs
import numpy as np

from tjagent.hydraulics.notes import some_of
from tjagent.hydraulics.progress import Later
from tjagent.project.snapshot import Snapshot
from tjagent.project.tables import Finding
from tjagent.protocol.base import Text
from tjagent.protocol.errors import Invalid, joined
from tjagent.protocol.server.scada import Cleaning, CleaningRules
from tjagent.scada.devices import Device, Tags, read_devices
from tjagent.scada.importing import (
    COLUMNS,
    LASTING,
    Manifest,
    digest,
    import_part,
    list_sources,
    merge_parts,
)
from tjagent.scada.readings import Series
from tjagent.scada.times import time_text

MAX_WARNINGS = 5


@attrs.frozen(eq=False, slots=False)
class Store:
    devices: Mapping[str, Device]
    findings: tuple[Finding, ...]
    manifest: Manifest
    rules: CleaningRules
    _columns: Mapping[str, np.ndarray]

    def series(self, device_id: str, *, cleaned: bool = False) -> Series:
        """All of a device's readings, still on disk. Cleaned values are NaN where frozen."""
        device = self.devices[device_id]
        values = self.column("cleaned" if cleaned else "values", device_id)
        times = self.column("times", device_id)
        first = self.manifest.lasting_from.get(device_id)
        lasting = None if first is None else self._columns[LASTING][first : first + len(times)]
        return Series(
            device.id, device.element, device.quantity, device.unit, times, values, lasting
        )

    def column(self, name: str, device_id: str) -> np.ndarray:
        return self._columns[name][slice(*self.manifest.spans[device_id])]

    def period(self, device_ids: Iterable[str]) -> tuple[int, int] | None:
        """From these devices' first reading to their last that is not a lone one."""
        times = {id_: column for id_ in device_ids if len(column := self.column("times", id_))}
        if not times:
            return None
        # A totaliser's last flow lasts until its last reading.
        counted = [self.series(id_) for id_ in times if id_ in self.manifest.lasting_from]
        ends = [self.manifest.steady_ends.get(id_, own[-1]) for id_, own in times.items()]
        ends += [
            one.times[-1] + one.lasting[-1]
            for one in counted
            if one.lasting is not None and one.id not in self.manifest.steady_ends
        ]
        return int(min(own[0] for own in times.values())), int(max(ends))

    def require_period(self, device_ids: Iterable[str]) -> tuple[int, int]:
        """Raises Refusal, with the cause, if these devices have no reading at all."""
        device_ids = list(device_ids)
        if period := self.period(device_ids):
            return period
        advice = "`tjagent check` shows what was read.", "`tjagent check` 可显示读取了哪些内容。"
        cause: Sequence[Text | str] = self.warnings or [advice]
        names = ", ".join(device_ids) if self.period(self.devices) else ""
        whose = f" of {names}" if names else " in this project"
        raise Invalid(
            *joined(
                (f"There are no SCADA readings{whose}.", f"{names or '本项目'} 没有 SCADA 读数。"),
                *cause,
            ),
            "no_scada",
        )

    def resolve(self, names: Iterable[str]) -> list[str]:
        """The ids meant: a device's, or an element's that has one device. Raises Refusal."""
        self.require_period(self.devices)
        return list(dict.fromkeys(map(self._resolve, names)))

    def describe_period(self, device_ids: Iterable[str]) -> Text:
        if not (period := self.period(device_ids)):
            return "", ""
        first, last = map(time_text, period)
        return f"The readings run from {first} to {last}.", f"读数时段为 {first} 至 {last}。"

    @functools.cached_property
    def warnings(self) -> list[str]:
        """What is missing from every answer because a file or a row could not be read."""
        errors = [str(finding) for finding in self.findings if finding.kind == "error"]
        warnings = errors[:MAX_WARNINGS]
        if len(errors) > MAX_WARNINGS:
            warnings.append(f"`tjagent check` lists {len(errors) - MAX_WARNINGS} more faults.")
        if self.manifest.unknown_tags and not self.devices and not errors:
            warnings.append("No device is listed in devices.csv. `tjagent check` drafts the list.")
        warnings += self.manifest.strays[-MAX_WARNINGS:]
        if lone := list(self.manifest.steady_ends):
            last = time_text(self.column("times", lone[0])[-1])
            warnings.append(
                f"The newest reading of {some_of(lone)} ({last}) stands alone, long after the "
                "others. It is not taken for the present."
            )
        if self.manifest.unreadable:
            warnings.append(
                f"SCADA rows or cells that could not be read: {self.manifest.unreadable}. "
                "`tjagent check` lists them."
            )
        return warnings

    @functools.cached_property
    def _tags(self) -> Tags:
        return Tags(self.devices)

    def _resolve(self, name: str) -> str:
        if found := self._tags.find(name):
            return found
        on_element = [id_ for id_, device in self.devices.items() if device.element == name]
        if len(on_element) == 1:
            return on_element[0]
        nearest = on_element or self._tags.nearest(name) or list(self.devices)[:5]
        left_out = [text for text in self.warnings if name in text]
        raise Invalid(
            *joined(
                (
                    f"There is no device {name!r}. Nearest: {', '.join(nearest)}.",
                    f"没有设备 {name!r}。最接近的有：{', '.join(nearest)}。",
                ),
                *left_out,
            ),
            "unknown_id",
        )


def open_store(snapshot: Snapshot) -> Store:
    """Imports what is new or changed first."""
    saved = _rules_file(snapshot)
    rules = CleaningRules.model_validate_json(saved.read_bytes() if saved.exists() else "{}")
    return _open(snapshot, snapshot.stamp, rules)


def clean_again(snapshot: Snapshot, rules: CleaningRules) -> Cleaning:
    manifest = _open(snapshot, snapshot.stamp, rules).manifest
    with _alone(snapshot):
        unfinished = _rules_file(snapshot).with_suffix(".tmp")
        unfinished.write_text(rules.model_dump_json())
        unfinished.rename(_rules_file(snapshot))
    return Cleaning(
        rules=rules,
        readings=sum(stop - start for start, stop in manifest.spans.values()),
        spikes=manifest.spikes,
        frozen=manifest.frozen,
        gaps=manifest.gaps,
    )


@functools.lru_cache(8)
def _open(snapshot: Snapshot, stamp: str, rules: CleaningRules) -> Store:
    table = read_devices(snapshot)
    root = snapshot.cache / "scada"
    parts = root / "parts"
    parts.mkdir(parents=True, exist_ok=True)
    with _alone(snapshot):
        sources = list_sources(snapshot, table.devices)
        keys = [source.key for source in sources]
        merged = root / digest(keys, table.devices, rules)
        if not merged.exists():
            for source in sources:
                import_part(source, parts, table.devices, snapshot)
            unfinished = root / "unfinished"
            unfinished.mkdir(exist_ok=True)
            merge_parts(sources, parts, unfinished, table.devices, rules)
            unfinished.rename(merged)
            _remove_outdated(root, keep={merged.name, parts.name, *keys})
        manifest = Manifest.model_validate_json((merged / "manifest.json").read_bytes())
        columns = {name: _mapped(merged / name, dtype) for name, dtype in COLUMNS.items()}
        columns[LASTING] = _mapped(merged / LASTING, np.int64)
    devices = {device.id: device for device in table.devices}
    return Store(devices, (*table.findings, *manifest.findings), manifest, rules, columns)


def _mapped(path: Path, dtype: type) -> np.ndarray:
    return np.asarray(np.memmap(path, dtype, "r")) if path.stat().st_size else np.empty(0, dtype)


def _remove_outdated(root: Path, keep: set[str]) -> None:
    """A worker that has mapped the old columns keeps them until it lets go."""
    for folder in root.iterdir():
        if folder.name not in keep:
            shutil.rmtree(folder)
    for part in (root / "parts").iterdir():
        if part.stem not in keep:
            part.unlink()


def _rules_file(snapshot: Snapshot) -> Path:
    return snapshot.cache / "scada-cleaning.json"


@contextlib.contextmanager
def _alone(snapshot: Snapshot) -> Iterator[None]:
    """One worker imports. The others do not wait for it, or one file could hold them all.

    The kernel frees the lock of one that is killed.
    """
    with (snapshot.cache / "scada.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Later(
                "Waiting for the SCADA files to be imported", "正在等待 SCADA 文件导入"
            ) from None
        yield
