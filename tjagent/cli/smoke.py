"""`tjagent smoke`: is a running service well?"""

import sys
from pathlib import Path

import click
import trio

from tjagent.cli._shared import data_dir_option, running_service
from tjagent.clients.smoke import Smoke
from tjagent.clients.terminal import plain
from tjagent.protocol.errors import Refusal, first_leaf
from tjagent.settings import Settings, load_settings


@click.command()
@click.option("--url", help="Default: this machine's service.")
@data_dir_option
def command(url: str | None, data_dir: Path | None) -> None:
    """Check a running service end to end, with a line for each check.

    It signs in with AGENT_TOKEN and AGENT_PROJECT_ID or, on the service's own machine, with a
    token made from the data folder.
    """
    settings = load_settings(agent_data_dir=data_dir)
    sys.exit(trio.run(_check, settings, url or f"http://127.0.0.1:{settings.agent_port}"))


async def _check(settings: Settings, url: str) -> int:
    target = await running_service(settings, url)
    async with target.http() as http:
        for check in Smoke(target, http).checks():
            try:
                click.echo(f"ok    {check.__name__}: {plain(await check())}")
            except (Refusal, ExceptionGroup) as error:
                click.secho(f"FAIL  {check.__name__}: {plain(str(first_leaf(error)))}", fg="red")
                return 1
    return 0
