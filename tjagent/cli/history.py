"""`tjagent history`: what has been imported into the SCADA history, and taking an import back."""

import csv
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import click

from tjagent.cli._shared import data_dir_option, history_beside
from tjagent.protocol.errors import StartupError
from tjagent.runtime.privacy import close_folders
from tjagent.scada.history.home import find
from tjagent.scada.history.ledger import Ledger
from tjagent.scada.history.schema import Quality
from tjagent.server import sample
from tjagent.server.catalog import locate
from tjagent.settings import load_settings

project_option = click.option(
    "--project",
    metavar="PATH|ID",
    help="Its folder, or its id in the service. Default: the sample town.",
)


@click.group()
def command() -> None:
    """List, show or withdraw what the SCADA history holds. The service may be running."""


@command.command("list")
@project_option
@data_dir_option
@click.option("--feed", metavar="NAME", help="Such as files or api. Default: all.")
@click.option("--limit", type=click.IntRange(1, 10**6), default=30, show_default=True)
def list_imports(project: str | None, data_dir: Path | None, feed: str | None, limit: int) -> None:
    """List the imports, the newest first."""
    with _ledger(project, data_dir) as ledger:
        imports = ledger.imports(feed, limit)
    for each in imports:
        click.echo(
            f"{each.import_number:>6}  {_time(each.arrived)}  {_origin(each.feed, each.name)}: "
            f"{each.readings} reading(s), {_time(each.first)} to {_time(each.last)}"
            + f", {each.set_aside} set aside" * bool(each.set_aside)
            + " (withdrawn)" * each.withdrawn
        )
    if not imports:
        click.echo("Nothing has been imported.")


@command.command()
@click.argument("numbers", type=click.IntRange(1, 2**62), nargs=-1, required=True)
@project_option
@data_dir_option
def withdraw(numbers: tuple[int, ...], project: str | None, data_dir: Path | None) -> None:
    """Stop using the imports with these numbers. What they had corrected stands again."""
    with _ledger(project, data_dir) as ledger:
        click.echo(f"Withdrew {ledger.withdraw(numbers)} reading(s).")


@command.command()
@click.argument("device")
@project_option
@data_dir_option
def show(device: str, project: str | None, data_dir: Path | None) -> None:
    """Print as CSV all that has arrived for a device, whether it is in use or not."""
    with _ledger(project, data_dir) as ledger:
        if (tally := ledger.tallies().get(device)) is None:
            raise StartupError(f"Nothing has arrived for {device!r}.")
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(["time", "value", "quality", "import", "origin", "arrived"])
        for row in ledger.all_of(tally):
            quality = "withdrawn" if row.withdrawn else Quality(row.quality).name.lower()
            origin = row.import_number, _origin(row.feed, row.name), _time(row.arrived)
            writer.writerow([_time(row.time), f"{row.value:.10g}", quality, *origin])


@contextmanager
def _ledger(project: str | None, data_dir: Path | None) -> Iterator[Ledger]:
    settings = load_settings(agent_data_dir=data_dir)
    close_folders(settings)
    home, given = history_beside(settings), Path(project or sample.folder())
    if not home.exists:
        raise StartupError(f"{home.data_dir.absolute()} has no history. Is that the --data-dir?")
    [(project_id, path)] = locate([given], must_exist=False).items()
    with home.opened() as sql:
        if not (ledger := find(sql, project_id, path) or find(sql, project or "", None)):
            raise StartupError(f"There is no history of {project or 'the sample town'} here.")
        yield ledger


def _time(instant: float) -> str:
    """On this machine's clock, with its offset."""
    return datetime.fromtimestamp(instant).astimezone().isoformat(timespec="seconds")


def _origin(feed: str, name: str) -> str:
    return f"{feed} {name if name.isprintable() else ascii(name)}".strip()
