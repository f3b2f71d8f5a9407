"""`tjagent fetch`: the downloads of a first start, ahead of time."""

import sys

import click
import trio

from tjagent import npm
from tjagent.cli._shared import until_signal
from tjagent.localmodel import is_local, open_local_model
from tjagent.opencode.process import find_command
from tjagent.settings import cache_folder, load_settings


@click.command()
@click.option("--no-model", is_flag=True, help="Only OpenCode and the page's libraries.")
def command(no_model: bool) -> None:
    """Download what a first start would, and print the folder that holds it.

    That is OpenCode, the page's libraries and, unless AGENT_MODEL is a hosted one, the model.
    """
    settings = load_settings()
    npm.install()
    find_command(settings)  # npm passes over an optional package that a mirror lacks.

    async def load_model() -> int:
        async with open_local_model(settings):
            return 0

    if is_local(settings) and not no_model and (status := trio.run(until_signal, load_model)):
        sys.exit(status)
    click.echo(cache_folder())
