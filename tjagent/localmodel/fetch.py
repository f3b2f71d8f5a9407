"""The child that downloads a model. Unlike a thread, it can be stopped in mid-download."""

import fcntl
import json
import shutil
import sys

from huggingface_hub import constants, hf_hub_download
from huggingface_hub.errors import HfHubHTTPError

from tjagent.localmodel.catalogue import DOWNLOADS, Download, models_folder
from tjagent.localmodel.child import take_job


def fetch(download: Download) -> None:
    """The file appears whole or not at all. Source files stay for the next try until then."""
    staging = download.path.with_suffix(".partial")
    models_folder().mkdir(parents=True, exist_ok=True)
    with download.path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if download.path.exists():
            return
        if download.converted:
            from tjagent.localmodel.convert import SOURCE_FILES, convert

            for name in SOURCE_FILES:
                hf_hub_download(download.repository, name, local_dir=staging)
            print("tjagent: converting the model for llama.cpp (once)", file=sys.stderr)
            convert(staging, staging / download.file)
        else:
            hf_hub_download(download.repository, download.file, local_dir=staging)
        (staging / download.file).rename(download.path)
        shutil.rmtree(staging)


def cause_of(error: BaseException) -> str:
    """The library wraps a refusal and a lost connection alike in advice about its own cache."""
    while error.__cause__ and not isinstance(error, HfHubHTTPError):
        error = error.__cause__
    if isinstance(error, HfHubHTTPError):
        return f"{constants.ENDPOINT} answered {error.response.status_code}"
    return f"{type(error).__name__}: {error}"


if __name__ == "__main__":
    job, answers = take_job()
    try:
        fetch(DOWNLOADS[job["id"]])
    except Exception as error:
        print(json.dumps({"error": cause_of(error)}), file=answers)
    else:
        print("{}", file=answers)
