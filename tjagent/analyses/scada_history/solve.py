from datetime import tzinfo

import numpy as np

from tjagent.analyses.scada_history.contract import (
    MAX_HISTORY_HOURS,
    SCADA_HISTORY,
    DeviceHistory,
    History,
    HistoryRequest,
    Mark,
    Sample,
)
from tjagent.analyses.solving import solves
from tjagent.project.snapshot import Snapshot
from tjagent.protocol.errors import Invalid
from tjagent.protocol.server.scada import Period
from tjagent.scada.importing import FROZEN, SPIKE
from tjagent.scada.readings import HOUR, STEP_NEIGHBOURS, find_gaps
from tjagent.scada.store import Store, open_store
from tjagent.scada.times import is_real_gap, parse_span, time_text
from tjagent.scada.windows import figures, read_window, served, warn_of_empty

MAX_HISTORY_SAMPLES = 200_000
_MARKS: dict[int, Mark] = {SPIKE: "spike", FROZEN: "frozen"}


@solves(SCADA_HISTORY)
def scada_history(snapshot: Snapshot, request: HistoryRequest) -> History:
    store, zone = open_store(snapshot), snapshot.settings.zone
    ids = store.resolve(request.device_ids)
    longest = MAX_HISTORY_HOURS * HOUR
    period = store.require_period(ids)
    start, end = read_window(request.start, request.end, zone, period, longest)
    if request.start and not request.end:
        end = min(start + longest, parse_span(request.start, zone, "start", period[1])[1])
        end = start + longest if end == start else end
    if end - start > longest:
        raise Invalid(
            f"A history covers at most {MAX_HISTORY_HOURS} h: from {time_text(start)}, `end` can "
            f"be {time_text(start + longest)} at the latest. For the minimum, mean and maximum of "
            "a longer period use scada_statistics.",
            f"历史读数最多查询 {MAX_HISTORY_HOURS} 小时：自 {time_text(start)} 起，"
            f"`end` 最晚为 {time_text(start + longest)}。更长时段的最小值、"
            "平均值和最大值请用 scada_statistics。",
            "window_too_long",
        )
    if sum(len(store.series(id_).between(start, end)) for id_ in ids) > MAX_HISTORY_SAMPLES:
        raise Invalid(
            f"That is over {MAX_HISTORY_SAMPLES} samples. Ask for fewer devices or hours.",
            f"读数超过 {MAX_HISTORY_SAMPLES} 个。请减少设备或缩短时段。",
        )
    cleaned = request.field == "cleaned_value"
    series = [_device_history(store, id_, start, end, zone, cleaned=cleaned) for id_ in ids]
    return History(
        start=time_text(start),
        end=time_text(end),
        field=request.field,
        warnings=store.warnings
        + warn_of_empty(store, [s.device_id for s in series if not s.count], request.language),
        series=series,
    )


def _device_history(
    store: Store, device_id: str, start: int, end: int, zone: tzinfo, *, cleaned: bool
) -> DeviceHistory:
    whole = store.series(device_id, cleaned=cleaned)
    rows = whole.span(start, end)
    series = whole.select(rows)
    marks = store.column("marks", device_id)[rows] if cleaned else np.zeros(len(series), int)
    samples = [
        Sample(
            time=time_text(time),
            value=None if mark == FROZEN else served(value),
            mark=_MARKS.get(mark),
        )
        for time, value, mark in zip(
            series.times.tolist(), series.values.tolist(), marks.tolist(), strict=True
        )
    ]
    around = whole.times[max(0, rows.start - STEP_NEIGHBOURS) : rows.stop + STEP_NEIGHBOURS]
    gaps = [
        due for g in find_gaps(around) if is_real_gap(g, zone) and (due := g.within(start, end))
    ]
    if cleaned:
        samples += [Sample(time=time_text(t), value=None, mark="gap") for due in gaps for t in due]
        samples.sort(key=lambda sample: sample.time)
    return DeviceHistory(
        device_id=device_id,
        quantity=series.quantity,
        unit=series.unit,
        **figures(series.times, series.values),
        gaps=[Period(start=time_text(due[0]), end=time_text(due[-1])) for due in gaps],
        samples=samples,
    )
