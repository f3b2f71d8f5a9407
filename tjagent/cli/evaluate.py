"""`tjagent evaluate`: how well the configured model answers questions as people ask them."""

import functools
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import click
import trio

from tjagent.analyses.project_card.contract import PROJECT_CARD
from tjagent.cli._shared import private_service, until_signal
from tjagent.clients.connection import CHAT, checked, reaching
from tjagent.clients.evaluation.questions import PUBLIC_NETWORKS, TOWN, Question, all_questions
from tjagent.clients.evaluation.runner import Outcome, put, totals
from tjagent.clients.evaluation.truth import Truth
from tjagent.protocol.statuses import refusal_with
from tjagent.runtime.tracing import configure_logging
from tjagent.server import sample
from tjagent.settings import load_settings


@click.command()
@click.option(
    "--questions",
    "part",
    type=click.Choice(["set-aside", "tuning", "all"]),
    default="set-aside",
    show_default=True,
    help="Nothing was tuned on the set-aside ones.",
)
@click.option("--only", multiple=True, metavar="NAME", help="A kind or a question's id.")
@click.option(
    "--networks",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help=f"Holds {' and '.join(PUBLIC_NETWORKS.values())}. Default: only the sample town.",
)
@click.option("--model", help="One that `models` lists. Default: AGENT_MODEL.")
@click.option("--json", "as_json", is_flag=True, help="Print each outcome, then totals, as JSON.")
def command(
    part: str, only: Sequence[str], networks: Path | None, model: str | None, as_json: bool
) -> None:
    """Put operators' and engineers' questions to the model, and score its answers."""
    projects = {TOWN: None, **(_public_networks(networks) if networks else {})}
    pool = [q for q in all_questions() if part == "all" or q.set_aside == (part == "set-aside")]
    pool = [question for question in pool if question.network in projects]
    if unknown := set(only) - {name for q in pool for name in (q.id, q.kind)}:
        kinds = ", ".join(dict.fromkeys(question.kind for question in pool))
        raise click.BadParameter(
            f"none of the {part} questions is {min(unknown)}. Their kinds: {kinds}.",
            param_hint="--only",
        )
    chosen = [q for q in pool if not only or q.id in only or q.kind in only]
    configure_logging("warning")
    sys.exit(trio.run(until_signal, functools.partial(_evaluate, chosen, projects, model, as_json)))


def _public_networks(folder: Path) -> dict[str, Path]:
    found = {path.name.lower(): path for path in folder.rglob("*.[iI][nN][pP]")}
    if missing := [name for name in PUBLIC_NETWORKS.values() if name.lower() not in found]:
        raise click.BadParameter(f"{folder} holds no {missing[0]}.", param_hint="--networks")
    return {network: found[name.lower()] for network, name in PUBLIC_NETWORKS.items()}


async def _evaluate(
    questions: Sequence[Question],
    projects: Mapping[str, Path | None],
    model: str | None,
    as_json: bool,
) -> int:
    # The questions are about these networks, whatever Server the settings name.
    own_server = {"tjwater_api_base_url": None, "tjwater_routes_file": None}
    settings = load_settings().model_copy(update=own_server)
    outcomes: list[Outcome] = []
    for network in dict.fromkeys(question.network for question in questions):
        async with private_service(settings, projects[network]) as target:
            with reaching(target.url):
                async with target.http() as http:
                    model = model or checked(await http.get(CHAT + "models"))["default_model"]
                    checked(await http.get(PROJECT_CARD.path))  # The town is made on first use.
            truth = Truth(projects[network] or sample.folder())
            for question in (one for one in questions if one.network == network):
                expected = await trio.to_thread.run_sync(truth.expected, question.truth)
                outcomes.append(await put(target, model, question, expected))
                click.echo(outcomes[-1].model_dump_json() if as_json else _line(outcomes[-1]))
    if as_json:
        click.echo(json.dumps({"model": model, "totals": totals(outcomes)}))
    else:
        click.echo(f"\n{model}\n{_table(outcomes)}")
    if all(outcome.error for outcome in outcomes):
        raise refusal_with(502, "model_error", f"Every run failed: {outcomes[-1].error}")
    return 0


def _line(outcome: Outcome) -> str:
    verdict = "right" if outcome.right_answer else "doubt" if outcome.doubtful else "WRONG"
    note = f"  ({outcome.error})" if outcome.error else ""
    return f"{verdict} {outcome.id:<12} {outcome.seconds:>6.1f} s  {outcome.question}{note}"


def _table(outcomes: Sequence[Outcome]) -> str:
    groups: dict[str, list[Outcome]] = {}
    for field in ("kind", "network", "language"):
        for outcome in outcomes:
            groups.setdefault(getattr(outcome, field), []).append(outcome)
    rows = [
        [
            "",
            "right answers",
            "surely wrong",
            "right calls",
            "unverified",
            "tokens in/out",
            "seconds",
        ]
    ]
    for name, group in {**groups, "all": outcomes}.items():
        cells = (
            "{right_answers}/{questions}|{wrong_without_doubt}|{right_calls}/{answerable}|"
            "{unverified}/{claims}|{input_tokens}/{output_tokens}|{seconds}"
        )
        rows.append([name, *cells.format_map(totals(group)).split("|")])
    return "\n".join(f"{name:<10}" + "".join(f"{c:>15}" for c in cells) for name, *cells in rows)
