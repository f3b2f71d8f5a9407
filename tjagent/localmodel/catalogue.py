"""The models that tjagent can fetch by itself."""

from pathlib import Path

import attrs

from tjagent.settings import cache_folder


@attrs.frozen(kw_only=True)
class Download:
    id: str
    label: str
    repository: str  # On Hugging Face.
    file: str
    size: str
    # Whether the repository holds safetensors weights, from which `file` is made here.
    converted: bool = False

    @property
    def path(self) -> Path:
        return models_folder() / self.file


def models_folder() -> Path:
    return cache_folder() / "models"


def prefix_folder() -> Path:
    return models_folder() / "prefixes"


QWEN = Download(
    id="local/qwen3-4b",
    label="Qwen3 4B (local)",
    repository="Qwen/Qwen3-4B-GGUF",
    file="Qwen3-4B-Q4_K_M.gguf",
    size="2.5 GB",
)
TINY = Download(
    id="local/tiny",
    label="Granite 4.0 350M with tjagent's adapter (local)",
    repository="ibm-granite/granite-4.0-350m",
    file="granite-4.0-350m-Q8_0.gguf",
    size="0.7 GB",
    converted=True,
)
ADAPTER = Path(__file__).with_name("adapter.gguf")  # For TINY. See `training/README.md`.
DOWNLOADS = {"local/default": TINY, TINY.id: TINY, QWEN.id: QWEN}

TINY_NOTICE = (
    "This tiny model turns a question into one analysis, and repeats its summary. Check what it "
    "says that it understood. For work of several steps, set AGENT_MODEL to a larger model."
)
