"""What a person and a worker do with tasks, through the agent's public routes."""

import attrs

from tests.support.stack import Client
from tjagent.protocol.server.tasks import LIST_TASKS, WORKBENCH_EVENTS


@attrs.frozen
class Desk:
    client: Client

    async def ask(self, method, path="", **body):
        return await self.client.ok(method, self.client.root + LIST_TASKS.path + path, **body)

    async def create(self, instruction, **fields):
        """The identity of the new task's first run."""
        return last_run(await self.ask("POST", instruction=instruction, **fields))

    async def task(self, run):
        return await self.ask("GET", f"/{run['task_id']}")

    async def do(self, run, action, **body):
        return await self.ask("POST", f"/{run['task_id']}/{action}", **body)

    async def submit(self, run):
        response = await self.client.post("task-executions", json=run)
        assert response.status_code == 202, response.text
        return response.json()["session_id"]

    async def follow(self, session_id):
        async with self.client.attach(session_id) as stream:
            return await stream.rest()

    async def execute(self, run):
        return await self.follow(await self.submit(run))

    async def until(self, *changes, task_id=None):
        """The first task ever to have had one of those changes, as it is now."""
        url = f"{self.client.root}{WORKBENCH_EVENTS.path}?after=0"
        async with self.client.events("GET", url) as stream:
            while event := await stream.next():
                if event["change"] in changes and task_id in (None, event["task"]["task_id"]):
                    return await self.task(event["task"])
        raise AssertionError("the stream ended")


def last_run(task):
    run = task["runs"][-1]
    return {"task_id": task["task_id"], **{k: run[k] for k in ("run_id", "execution_request_id")}}
