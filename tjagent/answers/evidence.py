"""Ties each figure and element id in an answer to the tool call that backs it."""

import re
from collections.abc import Sequence

from tjagent.protocol.outputs import Evidence, ToolAgentOutput

_CLAIM = re.compile(r"[A-Za-z_]*\d+(?:\.\d+)?")


def check(
    answer: str, outputs: Sequence[ToolAgentOutput], user_texts: Sequence[str]
) -> list[Evidence]:
    given = {claim for text in user_texts for claim in _CLAIM.findall(text)}
    backed = {
        claim: output.tool_call_id
        for output in outputs
        for claim in _CLAIM.findall(output.result_summary)
    }
    return [
        Evidence(text=found[0], call_id=backed.get(found[0]), start=found.start())
        for found in _CLAIM.finditer(answer)
        if found[0] in backed or found[0] not in given
    ]
