"""Runs the benchmarks one after another, each in a process of its own."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import click

NAMES = sorted(
    path.stem
    for path in Path(__file__).parent.glob("[a-z]*.py")
    if '\nif __name__ == "__main__":' in path.read_text()
)


@click.command(context_settings={"help_option_names": ["-h", "--help"]}, epilog=", ".join(NAMES))
@click.argument("choices", nargs=-1, metavar="[NAME[:MEASURE,…]]…")
def main(choices: tuple[str, ...]) -> None:
    """Run the named benchmarks, or all of them. `service:token,abort` picks two measures."""
    chosen = [choice.partition(":") for choice in choices or NAMES]
    if unknown := [name for name, _, _ in chosen if name not in NAMES]:
        raise click.UsageError(f"No benchmark {unknown[0]!r}. There are: {', '.join(NAMES)}.")
    cores = len(os.sched_getaffinity(0))
    click.echo(f"{cores} cores ({platform.machine()}), Python {platform.python_version()}")
    failed = []
    for name, _, measures in chosen:
        click.echo(f"\n== {name} (load average {os.getloadavg()[0]:.1f} at its start)")
        command = [sys.executable, "-m", f"benchmarks.{name}", *filter(None, measures.split(","))]
        if subprocess.run(command).returncode:
            failed.append(name)
    if failed:
        raise click.ClickException(f"Did not finish: {', '.join(failed)}")


main(prog_name="scripts/benchmark")
