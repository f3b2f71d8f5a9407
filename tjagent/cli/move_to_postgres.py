"""`tjagent move-to-postgres`: every store, from SQLite."""

from contextlib import ExitStack
from pathlib import Path

import click

from tjagent.cli._shared import data_dir_option
from tjagent.protocol.errors import StartupError
from tjagent.runtime.datafolder import take_seat
from tjagent.runtime.moving import Move
from tjagent.runtime.privacy import close_folders
from tjagent.scada.history import home as scada_history
from tjagent.server import database as server_database
from tjagent.server.archive import absorb_files
from tjagent.settings import load_settings, revealed
from tjagent.store import database as agent_database


@click.command()
@data_dir_option
def command(data_dir: Path | None) -> None:
    """Move the data folder's stores from SQLite to PostgreSQL. Stop the service first.

    The agent's goes to AGENT_DATABASE_URL, and the embedded Server's, with its SCADA history, to
    TJWATER_DATABASE_URL. The two may be the same database. A store whose URL is not set stays
    where it is.
    """
    settings = load_settings(agent_data_dir=data_dir)
    close_folders(settings)
    folder = settings.agent_data_dir
    agent_url = revealed(settings.agent_database_url)
    server_url = revealed(settings.tjwater_database_url)
    if not (agent_url or server_url):
        raise StartupError("Set AGENT_DATABASE_URL and TJWATER_DATABASE_URL to where they go.")
    stores = [
        (agent_database.connect, agent_url, folder / agent_database.FILE),
        (server_database.connect, server_url, folder / server_database.FILE),
        (scada_history.connect, server_url, folder / scada_history.FILE),
    ]
    if server_url and any(folder.glob("projects/*/analyses.sqlite")):
        with take_seat(folder, shared=False), server_database.open_database(folder) as database:
            absorb_files(database, folder)
    if not (wanted := [(connect, url) for connect, url, file in stores if url and file.exists()]):
        raise StartupError(f"{folder.absolute()} has no SQLite store left to move.")

    with take_seat(folder, shared=False), ExitStack() as stack:
        enter = stack.enter_context
        moves = [
            Move(enter(connect(folder, None)), enter(connect(folder, url)))
            for connect, url in wanted
        ]
        for move in moves:
            move.check()
        for move in moves:
            counts = ", ".join(f"{name} {rows}" for name, rows in move.copy().items() if rows)
            click.echo(f"Copied and compared {move.source.place}: {counts or 'no rows'}.")
        copies = " and ".join(move.retire() for move in moves)
    click.echo("Keep these settings, and start the service. Nothing reads the old data any more,")
    click.echo(f"and nothing erases it, so once all is well delete {copies}.")
