"""The AG-UI and AI SDK routes, called by hand."""

import json

from tjagent.protocol.agui import RUNS


async def post_run(client, thread_id, content=None, *, route=None, headers=None, **fields):
    messages = [] if content is None else [{"id": "u", "role": "user", "content": content}]
    url = client.root + RUNS + (f"/{thread_id}/{route}" if route else "")
    body = {"threadId": thread_id, "runId": "theirs", "messages": messages, **fields}
    return await client.post(url, json=body, headers=headers)


async def post_ui(client, chat_id, parts, role="user", **fields):
    messages = [{"id": "u", "role": role, "parts": parts}]
    return await client.post("ui", json={"id": chat_id, "messages": messages, **fields})


def frames(answer):
    assert answer.status_code == 200, answer.text
    lines = answer.text.split("\n")
    return [json.loads(line[6:]) for line in lines if line.startswith("data: {")]


def refusal(answer):
    return answer.status_code, answer.json()["code"]


async def session_ids(client):
    return [each["session_id"] for each in (await client.ok("GET", "sessions"))["sessions"]]
