"""The tools. Each module defines a family, and a definition is all that a tool needs."""

import functools
import importlib
import pkgutil

from tjagent.tools.definition import AnyTool, Tool


@functools.cache
def all_tools() -> dict[str, AnyTool]:
    """In a fixed order, so that a prompt's prefix stays the same."""
    modules = (
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    )
    return {
        value.name: value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, Tool)
    }
