"""Fetches and serves the model that needs no key."""

import contextlib
import secrets
import sys
from collections.abc import AsyncIterator
from pathlib import Path

import attrs
import trio

from tjagent.localmodel import child
from tjagent.localmodel.catalogue import ADAPTER, DOWNLOADS, TINY, TINY_NOTICE, Download
from tjagent.localmodel.interpreter import interpret
from tjagent.localmodel.model import LocalModel
from tjagent.localmodel.supervisor import supervise
from tjagent.protocol.errors import StartupError
from tjagent.runtime.daemons import daemons
from tjagent.settings import Settings

__all__ = ["LocalModel", "diagnose", "fetch_missing", "is_local", "open_local_model"]

# A context costs memory from the start: 2.4 GB for this one with Qwen3-4B.
CONTEXT_TOKENS = 16_384
LINE_CONTEXT_TOKENS = 2048  # The tiny model reads one question and one line.


def is_local(settings: Settings) -> bool:
    name = settings.agent_model or TINY.id
    return not settings.agent_model_base_url and (
        name in DOWNLOADS or name.lower().endswith(".gguf")
    )


@contextlib.asynccontextmanager
async def open_local_model(settings: Settings) -> AsyncIterator[LocalModel]:
    """Raises StartupError."""
    async with daemons() as nursery:
        try:
            model = await _start(nursery, settings, settings.agent_model or TINY.id)
        except StartupError as error:
            failure = error  # Raised outside the nursery, which would wrap it in a group.
        else:
            if model.notice:
                _tell(f"using {model.id}. {model.notice}")
            yield model
            return
    raise failure


def diagnose(settings: Settings) -> str:
    """What a start would do, without doing it. Raises StartupError where it would fail."""
    download = DOWNLOADS.get(settings.agent_model or TINY.id)
    if download is None:
        return f"the GGUF file {_gguf_file(settings.agent_model or '')}"
    if download.path.exists():
        return f"{download.label}, in {_gguf_file(str(download.path))}"
    return f"{download.repository} ({download.size}) is fetched at the next start"


async def _start(nursery: trio.Nursery, settings: Settings, name: str) -> LocalModel:
    download = DOWNLOADS.get(name)
    if download:
        await fetch_missing(download)
    path = _gguf_file(str(download.path) if download else name)
    chosen = "agent_model_context_tokens" in settings.model_fields_set
    context_tokens = settings.agent_model_context_tokens if chosen else CONTEXT_TOKENS
    api_key = secrets.token_urlsafe()
    if download is TINY:
        llama_url = await nursery.start(supervise, path, [ADAPTER], LINE_CONTEXT_TOKENS, api_key)
        url = await nursery.start(interpret, llama_url, api_key)
    else:
        url = await nursery.start(supervise, path, [], context_tokens, api_key)
    model = LocalModel(
        path=path,
        base_url=f"{url}/v1",
        api_key=api_key,
        id=name if download else f"local/{path.stem}",
        label=download.label if download else f"{path.stem} (local)",
        context_tokens=context_tokens,
        body={"temperature": 0, "parallel_tool_calls": False},
    )
    return attrs.evolve(model, tiny=True, notice=TINY_NOTICE) if download is TINY else model


async def fetch_missing(download: Download) -> None:
    """Raises StartupError."""
    if download.path.exists():
        return
    _tell(f"fetching the model {download.repository} ({download.size}, once)")
    async with child.start("tjagent.localmodel.fetch", {"id": download.id}) as (_, answer):
        cause = "the download was killed" if answer is None else answer.get("error")
    if cause:
        raise StartupError(
            f"Cannot fetch the model {download.repository}: {cause}. Set HF_ENDPOINT to a "
            "mirror of Hugging Face, or AGENT_MODEL to a GGUF file or a hosted model."
        )


def _gguf_file(name: str) -> Path:
    path = Path(name).expanduser().absolute()
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise StartupError(f"Cannot read the model {path}: {error.strerror}.") from None
    if magic != b"GGUF":
        raise StartupError(f"The model {path} is not a GGUF file. Download it again.")
    return path


def _tell(text: str) -> None:
    print(f"tjagent: {text}", file=sys.stderr)
