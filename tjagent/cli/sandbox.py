"""`tjagent sandbox`: try a command exactly as the `shell` tool would run it."""

import shlex
import sys
import tempfile
from pathlib import Path

import click
import trio

from tjagent.sandbox import Outcome, Workspace, Workspaces, open_sandbox
from tjagent.sandbox.policy import DEFAULT_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS
from tjagent.sandbox.startup import check_holds_no_secrets
from tjagent.sandbox.stops import explain
from tjagent.settings import Settings, load_settings

TIMED_OUT, STOPPED = 124, 125  # As `timeout` has them.


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--workspace",
    "folder",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="Use this folder and keep it. Default: a new one, removed afterwards.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, MAX_TIMEOUT_SECONDS, min_open=True),
    default=DEFAULT_TIMEOUT_SECONDS,
    show_default=True,
    help="In seconds.",
)
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
def command(folder: Path | None, timeout: float, words: tuple[str, ...]) -> None:
    """Run a command in the sandbox. A single argument is read as a line of bash.

    The exit status is the command's, or 124 after the timeout, or 125 after another limit.
    """
    settings = load_settings()
    if folder:
        check_holds_no_secrets(folder, settings)
    line = words[0] if len(words) == 1 else shlex.join(words)
    with tempfile.TemporaryDirectory(prefix="tjagent-") as scratch:
        Path(scratch).chmod(0o711)
        settings = settings.model_copy(update={"conversation_workspace_root": Path(scratch)})
        outcome = trio.run(_run, settings, folder, line, timeout)
    sys.stdout.buffer.write(outcome.stdout)
    sys.stdout.flush()
    sys.stderr.buffer.write(outcome.stderr)
    if outcome.stop:
        click.echo(f"tjagent: {explain(outcome.stop, settings, timeout)[0]}", err=True)
    sys.exit(
        TIMED_OUT
        if outcome.stop == "timeout"
        else outcome.exit_code or (STOPPED if outcome.stop else 0)
    )


async def _run(settings: Settings, folder: Path | None, line: str, timeout: float) -> Outcome:
    max_bytes = settings.sandbox_max_workspace_bytes
    async with open_sandbox(settings) as sandbox:
        if folder:
            await trio.Path(folder).mkdir(parents=True, exist_ok=True)
            return await sandbox.run(Workspace(folder, max_bytes), line, timeout)
        async with Workspaces(
            settings.conversation_workspace_root, max_bytes
        ).scratch() as workspace:
            return await sandbox.run(workspace, line, timeout)
