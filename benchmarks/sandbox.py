"""How long `true` takes from start to end in our sandbox, against bubblewrap."""

import shutil
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import trio

from tjagent.sandbox import Workspaces, open_sandbox
from tjagent.settings import Settings

ROUNDS = 200
TARGET = 3
BUBBLEWRAP = "bwrap --unshare-all --die-with-parent --ro-bind / / --dev /dev --proc /proc true"


async def measure(root: Path) -> dict[str, float]:
    settings = Settings(conversation_workspace_root=root)
    workspace = await Workspaces(root, settings.sandbox_max_workspace_bytes).open(None)
    async with open_sandbox(settings) as sandbox:

        async def ours() -> None:
            # The program, as for the others, and not bash's own `true`.
            outcome = await sandbox.run(workspace, "/bin/true")
            assert outcome.exit_code == 0, outcome

        rivals = {
            "no sandbox": partial(trio.run_process, ["true"]),
            "bubblewrap": partial(trio.run_process, BUBBLEWRAP.split()),
            "tjagent": ours,
        }
        seconds = {name: [] for name in rivals}
        for _ in range(ROUNDS):  # In turns, so that a change of load falls on all alike.
            for name, run in rivals.items():
                start = time.perf_counter()
                await run()
                seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}


def main() -> None:
    if not shutil.which("bwrap"):
        sys.exit("bubblewrap is not installed (Debian: apt install bubblewrap)")
    with tempfile.TemporaryDirectory() as root:
        Path(root).chmod(0o711)
        medians = trio.run(measure, Path(root))
    for name, median in medians.items():
        print(f"{name}: {median * 1000:.1f} ms (median of {ROUNDS})")
    ratio = medians["tjagent"] / medians["bubblewrap"]
    verdict = "met" if ratio <= TARGET else "missed"
    print(f"start of `true`: {ratio:.2f} x bubblewrap's (target: at most {TARGET}): {verdict}")


if __name__ == "__main__":
    main()
