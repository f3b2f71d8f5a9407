"""The sessions' workspaces, and the kernel sandbox in which commands run on them."""

from tjagent.sandbox.fonts import chinese_font_advice
from tjagent.sandbox.runner import Outcome, Sandbox
from tjagent.sandbox.startup import open_sandbox
from tjagent.sandbox.workspace import Entry, Workspace
from tjagent.sandbox.workspaces import Workspaces

__all__ = [
    "Entry",
    "Outcome",
    "Sandbox",
    "Workspace",
    "Workspaces",
    "chinese_font_advice",
    "open_sandbox",
]
