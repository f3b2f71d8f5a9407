"""A whole answer of `local/tiny`, against that of the first release, which git provides."""

import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import trio

from benchmarks.service import judge, medians
from tests.support.environment import ROOT
from tests.support.stack import Client, environment, listening, tjagent
from tjagent.clients.evaluation.questions import TOWN, all_questions

RELEASE = "28b9199"
QUESTIONS = 12


def served(services: ExitStack, folder: Path, source: Path) -> Client:
    folder.mkdir()
    settings = {"AGENT_MODEL": "local/tiny", "PYTHONPATH": source, "TJWATER_LIVE_SAMPLE": "false"}
    _, ready = services.enter_context(
        listening(tjagent("serve", "--port", 0), folder, (), settings)
    )
    token = subprocess.check_output(tjagent("token"), cwd=folder, env=environment(**settings))
    headers = {"Authorization": f"Bearer {token.decode().strip()}", "X-Project-Id": "sample-town"}
    client = Client(ready[1], headers)
    client.timeout = 1800  # The release reads its prefix first.
    return client


async def seconds_of(client: Client, question: str) -> float:
    start = time.perf_counter()
    ending = (await client.chat(question)).ending
    if ending != "done":
        print(f"  {client.root} ended in {ending}: {question}")
    return time.perf_counter() - start


async def main() -> None:
    tuning = (question for question in all_questions() if not question.set_aside)
    plain = [each.text for each in tuning if each.network == TOWN and not each.earlier]
    opening, *questions = plain[:: len(plain) // QUESTIONS]
    with tempfile.TemporaryDirectory() as name, ExitStack() as services:
        folder = Path(name)
        archive = await trio.run_process(["git", "archive", RELEASE], cwd=ROOT, capture_stdout=True)
        await trio.run_process(["tar", "-x"], cwd=folder, stdin=archive.stdout)
        clients, first = {}, {}
        for name, source in {"the release": folder, "now": ROOT}.items():
            clients[name] = served(services, folder / name, source)
            first[name] = await seconds_of(clients[name], opening)
        seconds = {name: [] for name in clients}
        for question in questions:
            for name, client in clients.items():
                seconds[name].append(await seconds_of(client, question))
    medians("a whole answer", seconds)
    medians("the first after a start", {name: [taken] for name, taken in first.items()})
    released, now = map(statistics.median, seconds.values())
    judge("a whole answer", now / released, 1 / 3, "x the release")


if __name__ == "__main__":
    trio.run(main)
