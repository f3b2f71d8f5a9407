"""Fills a folder with what checking the page needs: its libraries, the tools, the wire schemas."""

import importlib
import json
import pkgutil
import shutil
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from tjagent import analyses, npm, protocol
from tjagent.protocol.base import Wire


class AsSent(GenerateJsonSchema):
    """The service sends every field, defaults included."""

    def field_is_required(self, field: Any, total: bool) -> bool:
        return True

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def list_schema(self, schema: Any) -> Any:
        """A least length would make it a tuple, which no `map` gives."""
        return {
            key: value for key, value in super().list_schema(schema).items() if key != "minItems"
        }

    def tuple_schema(self, schema: Any) -> Any:
        """In the older spelling, which json2ts reads."""
        spelt = super().tuple_schema(schema)
        return {"items" if key == "prefixItems" else key: value for key, value in spelt.items()}


def schema_of(module: ModuleType) -> dict[str, Any]:
    models = [
        model
        for model in vars(module).values()
        if isinstance(model, type) and issubclass(model, Wire)
        if model.__module__ == module.__name__
    ]
    references, definitions = models_json_schema(
        [(model, "serialization") for model in models], schema_generator=AsSent
    )
    return {"title": "AnyModel", "anyOf": list(references.values()), **definitions}


def main(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "schemas").mkdir(parents=True)
    (folder / "libraries").symlink_to(npm.install())
    (folder / "tools").symlink_to(npm.install(Path(__file__).parent))
    modules = {name: f"{analyses.__name__}.{name}.contract" for name in analyses.declared()}
    for found in pkgutil.walk_packages(protocol.__path__, f"{protocol.__name__}."):
        modules[found.name.removeprefix(f"{protocol.__name__}.").replace(".", "-")] = found.name
    for name, module in modules.items():
        schema = schema_of(importlib.import_module(module))
        if schema["anyOf"]:
            (folder / "schemas" / f"{name}.json").write_text(json.dumps(schema))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
