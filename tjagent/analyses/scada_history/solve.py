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
from tjagent.scada import cleaning
from tjagent.scada.cleaning import FROZEN, SPIKE
from tjagent.scada.readings import HOUR, STEP_NEIGHBOURS, find_gaps
from tjagent.scada.store import Store, open_store
from tjagent.scada.times import parse_span, time_text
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
    span = store.clock.span(start, end)
    if sum(len(store.window(id_, *span)) for id_ in ids) > MAX_HISTORY_SAMPLES:
        raise Invalid(
            f"That is over {MAX_HISTORY_SAMPLES} samples. Ask for fewer devices or hours.",
            f"读数超过 {MAX_HISTORY_SAMPLES} 个。请减少设备或缩短时段。",
        )
    cleaned = request.field == "cleaned_value"
    series = [_device_history(store, id_, *span, cleaned=cleaned) for id_ in ids]
    return History(
        start=time_text(start),
        end=time_text(end),
        field=request.field,
        warnings=store.warnings_about(ids, request.language)
        + warn_of_empty(store, [s.device_id for s in series if not s.count], request.language),
        series=series,
    )


def _device_history(
    store: Store, device_id: str, first: int, last: int, *, cleaned: bool
) -> DeviceHistory:
    whole = store.whole(device_id)
    series = whole.select(rows := whole.span(first, last))
    values, marks = series.values, np.zeros(len(series), int)
    if cleaned:
        values, marks = cleaning.cleaned(whole, rows, store.rules)
    times = store.clock.shows(series.times)
    samples = [
        Sample(
            time=time_text(time),
            value=None if mark == FROZEN else served(value),
            mark=_MARKS.get(mark),
        )
        for time, value, mark in zip(times.tolist(), values.tolist(), marks.tolist(), strict=True)
    ]
    around = whole.times[max(0, rows.start - STEP_NEIGHBOURS) : rows.stop + STEP_NEIGHBOURS]
    gaps = [due for gap in find_gaps(around) if (due := gap.within(first, last))]
    if cleaned and (missed := [instant for due in gaps for instant in due]):
        samples += [Sample(time=store.time_text(each), value=None, mark="gap") for each in missed]
        samples = [samples[at] for at in np.argsort([*series.times, *missed])]
    return DeviceHistory(
        device_id=device_id,
        quantity=series.quantity,
        unit=series.unit,
        **figures(times, values),
        gaps=[Period(start=store.time_text(due[0]), end=store.time_text(due[-1])) for due in gaps],
        samples=samples,
    )
