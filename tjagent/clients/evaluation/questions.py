"""The questions. Every third one in each language is set aside, and never used for tuning."""

import functools
import tomllib
from pathlib import Path

import attrs

from tjagent.protocol.base import Json, Language, language_of


@attrs.frozen(kw_only=True)
class Question:
    id: str
    kind: str
    text: str
    language: Language
    set_aside: bool
    calls: dict[str, Json]  # By tool: the reference calls, whose results hold the answer.
    truth: Json  # How `Town.expected` finds the answer. Empty where the data has none.


@functools.cache
def all_questions() -> tuple[Question, ...]:
    kinds = tomllib.loads(Path(__file__).with_name("questions.toml").read_text(encoding="utf-8"))
    questions: list[Question] = []
    for kind, entries in kinds.items():
        for number, calls in enumerate(entries, 1):
            text, truth = calls.pop("ask"), calls.pop("truth", {})
            language = language_of(text)
            earlier = sum(question.language == language for question in questions)
            questions.append(
                Question(
                    id=f"{kind}-{number}",
                    kind=kind,
                    text=text,
                    language=language,
                    set_aside=earlier % 3 == 2,
                    calls=calls,
                    truth=truth,
                )
            )
    return tuple(questions)
