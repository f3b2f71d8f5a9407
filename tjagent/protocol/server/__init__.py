"""The Server's contract: one table, of the operations that this package's modules define."""

import functools
import importlib
import pkgutil
from typing import Any

from tjagent.protocol.server.operation import Operation


@functools.cache
def operations() -> dict[str, Operation[Any, Any]]:
    modules = (
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    )
    return {
        value.name: value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, Operation)
    }
