"""The real AG-UI and AI SDK clients under Node, behind one set of verbs."""

import json
import secrets
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import attrs
import trio

from tests.support.environment import program
from tjagent import npm

MANIFEST = Path(__file__).parent / "clients"
AG_UI = ["ag-ui-0", "ag-ui-1"]
AI_SDK = ["ai-6", "ai-7"]


@attrs.frozen
class Node:
    _process: subprocess.Popen

    async def call(self, *message):
        print(json.dumps(message), file=self._process.stdin, flush=True)
        line = await trio.to_thread.run_sync(self._process.stdout.readline, abandon_on_cancel=True)
        assert line, "Node has exited"
        answer = json.loads(line)
        assert "stuck" not in answer, (message, answer)
        return answer.get("result")

    async def client(self, name, http, session_id=None, **options):
        """It signs in as `http` does. Options are those of a run."""
        session_id = session_id or secrets.token_hex(8)
        headers = {name: http.headers[name] for name in ("Authorization", "X-Project-Id")}
        given = {"root": http.root, "headers": headers, "id": session_id, "body": options}
        kind = AgUi if name in AG_UI else AiSdk
        return kind(self, await self.call(None, "create", name, given), session_id, options)


@contextmanager
def running_node(folder):
    node = program("node", "nodejs")
    (folder / "node_modules").symlink_to(npm.install(MANIFEST))
    driver = shutil.copy(MANIFEST / "driver.mjs", folder)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([node, driver], **pipes) as process:
        try:
            yield Node(process)
        finally:
            process.kill()


@attrs.define
class Stock:
    """The verbs that start a response return at once; `settled` waits for its end."""

    node: Node
    number: int
    session_id: str
    options: dict
    messages: list = attrs.Factory(list)
    received: list = attrs.Factory(list)
    error: str | None = None

    async def do(self, method, *arguments):
        return await self.node.call(self.number, method, *arguments)

    async def sees(self, text):
        await self.do("sees", text)

    async def settled(self, expected_error=None):
        """Returns the reply as a list of texts, ("reasoning", text) and (tool, result)."""
        state = await self.do("settled")
        self.messages, self.received = state["messages"], state["received"]
        self.error = state["error"]
        assert [w for w in state["warnings"] if "binary" not in w] == []
        assert expected_error in self.error if expected_error else self.error is None, self.error
        return self.reply()

    async def drop(self):
        await self.do("stop")
        await self.do("settled")

    async def ask(self, content, **details):
        await self.send(content, **details)
        return await self.settled()


class AgUi(Stock):
    async def run(self, route=None, **parameters):
        await self.do("run", route, {"forwardedProps": self.options, **parameters})

    async def send(self, content, **details):
        await self.do("add", {"role": "user", "content": content})
        await self.run(**details)

    async def resume(self, *payloads, route="resume"):
        """None cancels."""
        entries = [
            {"interruptId": interrupt["id"], "status": "cancelled"}
            | ({} if payload is None else {"status": "resolved", "payload": payload})
            for interrupt, payload in zip(self.interrupts, payloads, strict=True)
        ]
        await self.run(route, resume=entries)

    async def approve(self, *decisions):
        await self.resume(*decisions)

    async def answer(self, answers):
        await self.resume(answers and {"answers": answers})

    async def confirm(self, output=None, error=None):
        result = {"toolCallId": self.calls[-1]["id"], "content": json.dumps(output)}
        await self.do("add", {"role": "tool", **result, **({"error": error} if error else {})})
        await self.run()

    async def reconnect(self, **parameters):
        await self.run("stream", **parameters)

    @property
    def interrupts(self):
        return self.received[-1]["outcome"].get("interrupts", [])

    @property
    def approvals(self):
        return [interrupt["metadata"] for interrupt in self.interrupts]

    @property
    def calls(self):
        return [call for message in self.messages for call in message.get("toolCalls", [])]

    @property
    def action(self):
        function = self.calls[-1]["function"]
        return function["name"], json.loads(function["arguments"])

    @property
    def ending(self):
        [last] = [e for e in self.received if e["type"] in ("RUN_FINISHED", "RUN_ERROR")]
        assert last is self.received[-1]
        if last["type"] == "RUN_ERROR":
            return last["code"]
        if "result" in last:
            return "done"
        return "aborted" if last["outcome"]["type"] == "cancelled" else "waiting"

    @property
    def worker_output(self):
        return self.received[-1]["result"]["workerAgentOutput"]

    def asides(self, kind):
        return [event["value"] for event in self.received if event.get("name") == kind]

    def reply(self):
        results = {m["toolCallId"]: m for m in self.messages if m["role"] == "tool"}
        assert len(results) == sum(m["role"] == "tool" for m in self.messages)
        reply = []
        for message in self.messages:
            match message:
                case {"role": "user"}:
                    reply = []
                case {"role": "reasoning", "content": text}:
                    reply.append(("reasoning", text))
                case {"role": "assistant", "content": text}:
                    reply.append(text)
            for call in message.get("toolCalls", []):
                result = results.get(call["id"], {"metadata": {"toolAgentOutput": {}}})
                output = result.get("metadata", {}).get("toolAgentOutput", {"status": "success"})
                reply.append((call["function"]["name"], output.get("status")))
        return reply


class AiSdk(Stock):
    async def send(self, content):
        message = {"text": content} if isinstance(content, str) else {"parts": content}
        await self.do("call", "sendMessage", message)

    async def approve(self, *decisions):
        ids = [{"id": approval["request_id"]} for approval in self.approvals]
        answers = [id | decision for id, decision in zip(ids, decisions, strict=True)]
        await self.do("answer", "addToolApprovalResponse", answers)

    async def answer(self, answers):
        await self.confirm({"answers": answers}, None if answers else "Declined.")

    async def confirm(self, output=None, error=None):
        result = {"state": "output-error", "errorText": error} if error else {"output": output}
        await self.do(
            "answer", "addToolOutput", [{"toolCallId": self._call["toolCallId"], **result}]
        )

    async def reconnect(self):
        await self.do("call", "resumeStream")

    @property
    def parts(self):
        return self.messages[-1]["parts"] if self.messages else []

    @property
    def approvals(self):
        asked = (part for part in self.parts if part.get("state") == "approval-requested")
        return [part["approval"]["descriptor"] for part in asked]

    @property
    def _call(self):
        [call] = [each for each in self.received if "toolName" in each]  # What `onToolCall` got.
        return call

    @property
    def action(self):
        return self._call["toolName"], self._call["input"]

    @property
    def ending(self):
        metadata = self.messages[-1].get("metadata", {})
        if "error" in metadata:
            return metadata["error"]["code"]
        return "done" if "workerAgentOutput" in metadata else "waiting"

    @property
    def worker_output(self):
        return self.messages[-1]["metadata"]["workerAgentOutput"]

    def asides(self, kind):
        return [part["data"] for part in self.received if part["type"] == f"data-{kind}"]

    def reply(self):
        statuses = {"output-available": "success"}
        statuses |= dict.fromkeys(["output-error", "output-denied"], "failure")
        reply = []
        for part in self.parts:
            match part:
                case {"type": "text", "text": text}:
                    reply.append(text)
                case {"type": "reasoning", "text": text}:
                    reply.append(("reasoning", text))
                case {"toolCallId": _, "type": kind, "state": state}:
                    reply.append((kind.removeprefix("tool-"), statuses.get(state)))
        return reply
