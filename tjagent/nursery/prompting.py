"""What the model is given at each step of a run: the instructions, the tools, any examples."""

import functools
import json
from collections.abc import Collection
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from tjagent.answers.examples import TINY_TOOLS, examples_for
from tjagent.answers.prompt import system_prompt
from tjagent.nursery.parts import Developer
from tjagent.opencode.history import Asked, Called, Entry, Said
from tjagent.opencode.turn import OfferedTool, Step
from tjagent.tools import all_tools
from tjagent.tools.schemas import model_schema
from tjagent.tools.skills import skills_in

if TYPE_CHECKING:
    from tjagent.nursery.run import Run


async def step_for(run: "Run", model: str) -> Step:
    tiny = model == run.parts.tiny_model
    names = [n for n, tool in run.tools.items() if tool.for_model and (not tiny or n in TINY_TOOLS)]
    skills = await skills_in(run.notes) if "skill_manager" in names else []
    system = system_prompt(
        project=run.caller.network if isinstance(run.caller, Developer) else run.ground.project,
        now=datetime.now(UTC),
        background=run.ask.work_order is not None,
        memory=[memory.content for memory in await run.notes.memories()],
        skills={skill.name: skill.description for skill in skills},
        tiny=tiny,
    )
    return Step(system, [_offered(name) for name in names], _examples(names) if tiny else ())


@functools.cache
def _offered(name: str) -> OfferedTool:
    tool = all_tools()[name]
    return OfferedTool(name, tool.description, model_schema(tool))


def _examples(tools: Collection[str]) -> list[Entry]:
    entries: list[Entry] = []
    for number, example in enumerate(examples_for(tools)):
        result = json.dumps({"summary": example.summary}, ensure_ascii=False)
        call = Called(f"example_{number}", example.tool, example.arguments, result)
        entries += [Asked([example.question]), call, Said(example.answer)]
    return entries
