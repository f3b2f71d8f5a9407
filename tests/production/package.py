"""Installs the last commit in the two ways that users do, and uses each as they would."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import httpx

from tests.support.environment import ROOT
from tests.support.model import Call, scripted_model
from tests.support.stack import environment, model_settings, running_stack, tiny_project


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        shown = " ".join(map(str, command))
        raise click.ClickException(f"`{shown}` failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def expect(holds, what):
    if not holds:
        raise click.ClickException(f"not so: {what}")
    click.echo(f"ok    {what}")


def build_wheel(folder):
    """From a clone, so that a file which was never committed cannot hide a fault."""
    run("git", "clone", "--quiet", ROOT, folder / "clone")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, folder / "clone")
    [wheel] = folder.glob("*.whl")
    return wheel


def check(folder, source):
    prefix, home = folder / "environment", folder / "home"
    home.mkdir()
    committed = run("git", "ls-tree", "-rz", "--name-only", "HEAD", "tjagent", cwd=ROOT)
    run(sys.executable, "-m", "venv", prefix)
    run(prefix / "bin/pip", "install", "--no-compile", source)
    [site] = prefix.glob("lib/*/site-packages")
    missing = [name for name in committed.split("\0") if not (site / name).exists()]
    expect(not missing, f"every file of the package is installed {missing or ''}")

    program = prefix / "bin/tjagent"
    with scripted_model() as model:
        use = {"cwd": home, "env": environment(**model_settings(model), PYTHONPATH="")}
        script = model.script(Call("simulate_scenario"), "That is the lowest pressure.")
        answer = run(
            program, "ask", "--json", "--project", tiny_project(home), script.message, **use
        )
        summary = script.results()[0]["summary"]
        expect(re.search(r"J2\b.*47\.2", summary) and '"done"' in answer, f"ask: {summary}")

        code = "import epanet, pandas, sys; print(sys.prefix)"
        used = run(program, "sandbox", "--", "python", "-c", code, **use).strip()
        expect(used == str(prefix), "the sandbox runs the installed Python")

        command = [program, "serve", "--port", "0"]
        with running_stack(home, model, command=command, PYTHONPATH="") as stack:
            lines = run(program, "smoke", "--url", stack.url, **use).splitlines()
            expect(lines, f"smoke passes its {len(lines)} checks on the sample town")
            with httpx.Client(base_url=stack.url, trust_env=False) as http:
                files = set(re.findall(r'"(/static/[^"]+)"', http.get("/").text))
                served = files and all(http.get(file).status_code == 200 for file in files)
            expect(served, f"the page and its {len(files)} files are served")


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("ways", type=click.Choice(["wheel", "git"]), nargs=-1)
def main(ways):
    """Install the last commit into a new environment, and run it from outside the checkout."""
    for way in ways or ["wheel", "git"]:
        with tempfile.TemporaryDirectory(prefix="tjagent-package-") as name:
            (folder := Path(name).resolve()).chmod(0o755)
            source = build_wheel(folder) if way == "wheel" else f"git+{ROOT.as_uri()}"
            click.echo(f"pip install {source}")
            check(folder, source)


if __name__ == "__main__":
    main(prog_name="scripts/check-package")
