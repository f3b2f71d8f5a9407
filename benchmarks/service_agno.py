"""Agno AgentOS over AG-UI. This file runs in Agno's own environment."""

import socket
import sys

import uvicorn
from agno.agent import Agent
from agno.db.in_memory import InMemoryDb
from agno.models.openai.like import OpenAILike
from agno.os import AgentOS
from agno.os.interfaces.agui import AGUI


def todowrite(todos: list[dict]) -> str:
    """Replace the to-do list."""
    return f"To-dos: 0 of {len(todos)} done."


model_url, api_key = sys.argv[1:]
agent = Agent(
    model=OpenAILike(id="scripted", base_url=model_url, api_key=api_key),
    db=InMemoryDb(),  # Its fastest: on SQLite, 100 runs at once wait for each other's locks.
    add_history_to_context=True,
    tools=[todowrite],
    telemetry=False,
)
app = AgentOS(agents=[agent], interfaces=[AGUI(agent=agent)], telemetry=False).get_app()
listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(f"port {listener.getsockname()[1]}", flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
