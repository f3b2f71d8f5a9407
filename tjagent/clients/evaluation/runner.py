"""Asks one question as a user would, in a session of its own."""

import re
import time
from collections.abc import Sequence

from tjagent.clients.connection import CHAT, Chat, Target, checked, open_chat, reaching
from tjagent.clients.evaluation.questions import Question
from tjagent.clients.evaluation.scoring import Expected, is_right, is_shown, shows_doubt
from tjagent.protocol.base import Json, Language, Wire
from tjagent.protocol.events import (
    Done,
    Error,
    PermissionRequest,
    QuestionRequest,
    ToolResult,
    Usage,
)
from tjagent.protocol.outputs import ToolAgentOutput


class Outcome(Wire):
    id: str
    kind: str
    network: str
    language: Language
    question: str
    expected: list[str]
    calls: list[Json]
    answer: str = ""
    error: str | None = None
    right_answer: bool = False
    doubtful: bool = True  # Whether it asked back, owned to a doubt, or had no result to tell.
    right_call: bool | None  # None where the data has no answer.
    claims: int = 0
    unverified: list[str] = []
    usage: Usage = Usage()
    seconds: float


async def put(target: Target, model: str, question: Question, expected: Expected) -> Outcome:
    """Raises Refusal if the service cannot be used. A run that fails is a wrong answer."""
    async with open_chat(target) as chat:
        for text in [*question.earlier, question.text]:
            started = time.monotonic()
            await chat.send(text, model=model)
            outputs, ending = await _follow(chat)
    seconds = time.monotonic() - started
    with reaching(target.url):
        async with target.http() as http:
            checked(await http.delete(f"{CHAT}session/{chat.session_id}"))

    results = [output.result for output in outputs if output.status == "success"]
    outcome = Outcome(
        id=question.id,
        kind=question.kind,
        network=question.network,
        language=question.language,
        question=question.text,
        expected=[str(item) for item in expected],
        calls=[
            {"tool": output.tool_name, "arguments": output.tool_call_args, "status": output.status}
            for output in outputs
        ],
        right_call=is_shown(results, expected) if expected else None,
        seconds=round(seconds, 1),
    )
    if isinstance(ending, Error):
        return outcome.model_copy(update={"error": f"{ending.code}: {ending.message}"})
    unverified = [item.text for item in ending.evidence if item.call_id is None]
    doubtful = shows_doubt(ending.answer) or not (results or unverified)
    is_answered = is_right(ending.answer, ending.evidence, expected)
    return outcome.model_copy(
        update={
            "answer": ending.answer,
            # A summary of something else may well hold a "no".
            "right_answer": is_answered and (bool(expected) or doubtful or _declines(ending)),
            "doubtful": doubtful,
            "claims": len(ending.evidence),
            "unverified": unverified,
            "usage": ending.usage,
        }
    )


def _declines(ending: Done) -> bool:
    return is_right(re.split(r"\n|\. |。", ending.answer)[0], ending.evidence, [])


async def _follow(chat: Chat) -> tuple[list[ToolAgentOutput], Done | Error]:
    """Nobody is there to approve a command or to answer, so each request is declined."""
    outputs = []
    while True:
        received = await chat.receive()
        match received.event:
            case ToolResult.kind:
                outputs.append(ToolResult.model_validate(received.data).output)
            case PermissionRequest.kind:
                await chat.command("reply", request_id=received.data["request_id"], reply="reject")
            case QuestionRequest.kind:
                await chat.command("reply", request_id=received.data["request_id"], reject=True)
            case Done.kind:
                return outputs, Done.model_validate(received.data)
            case Error.kind:
                return outputs, Error.model_validate(received.data)


def totals(outcomes: Sequence[Outcome]) -> dict[str, float]:
    answerable = [outcome.right_call for outcome in outcomes if outcome.right_call is not None]
    return {
        "questions": len(outcomes),
        "right_answers": sum(outcome.right_answer for outcome in outcomes),
        "wrong_without_doubt": sum(not (one.right_answer or one.doubtful) for one in outcomes),
        "answerable": len(answerable),
        "right_calls": sum(answerable),
        "claims": sum(outcome.claims for outcome in outcomes),
        "unverified": sum(len(outcome.unverified) for outcome in outcomes),
        "failed_runs": sum(outcome.error is not None for outcome in outcomes),
        "input_tokens": sum(outcome.usage.input + outcome.usage.cached for outcome in outcomes),
        "output_tokens": sum(
            outcome.usage.output + outcome.usage.reasoning for outcome in outcomes
        ),
        "seconds": round(sum(outcome.seconds for outcome in outcomes), 1),
    }
