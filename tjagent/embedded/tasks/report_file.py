"""A task's report as a file that stands alone."""

import re

from tjagent.protocol.errors import not_found
from tjagent.protocol.server.tasks import ReportFile, TaskDetail

_WORDS = {
    "en": ("Task", "Evidence", "Not backed by any tool result"),
    "zh": ("工单", "依据", "未经工具结果核实"),
}


def report_file(task: TaskDetail) -> ReportFile:
    if not (report := task.report):
        raise not_found(f"The task {task.task_id} has no report yet.")
    label, heading, unverified = _WORDS[task.language]

    def cited(call_id: str | None) -> str:
        texts = dict.fromkeys(item.text for item in report.evidence if item.call_id == call_id)
        return ", ".join(map(_plain, texts))

    evidence = [f"- **{unverified}**: {cited(None)}"] if cited(None) else []
    evidence += [
        f"- {_plain(call.tool)}: {cited(call.call_id)}\n  > {_plain(call.summary)}"
        for call in report.calls
    ]
    sections = [
        f"# {_plain(report.title)}",
        f"{label} {task.task_id}, {task.created_at[:10]}",
        report.markdown,
        *([f"## {heading}", "\n".join(evidence)] if evidence else []),
    ]
    text = "\n\n".join(sections) + "\n"
    return ReportFile(name=f"{task.task_id}.md", media_type="text/markdown", text=text)


def _plain(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>])", r"\\\1", " ".join(text.split()))
