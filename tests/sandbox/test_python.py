"""The product's own Python libraries work in the sandbox."""

import shlex

import trio
from click.testing import CliRunner

from tests.support.environment import require
from tests.support.server import TWO_PIPES
from tjagent.cli import doctor
from tjagent.cli._checks import Doctor
from tjagent.sandbox import chinese_font_advice, fonts

PLOT = """
import mimetypes, pandas, trio
trio.run(trio.sleep, 0)
pandas.read_csv("files/压力.csv").to_excel("tmp/a.xlsx", index=False)
pandas.read_excel("tmp/a.xlsx").plot(title="节点压力 m³/h").figure.savefig("files/压力.png")
print(mimetypes.guess_type("a.png")[0])
"""
SOLVE = """
from epanet import toolkit
project = toolkit.createproject()
toolkit.open(project, "../files/a.inp", "a.rpt", "")
toolkit.solveH(project)
print(f"{toolkit.getnodevalue(project, 2, toolkit.PRESSURE):.2f}")
"""


def test_a_plot_has_chinese_labels_with_no_font_code(shell, workspace):
    advice = chinese_font_advice()
    require(advice is None, advice)
    trio.run(workspace.save, "压力.csv", "节点一,节点二\n1,-2\n3,4\n".encode())
    outcome = shell(shlex.join(["python", "-c", PLOT]))
    # Matplotlib warns of every glyph that it lacks.
    assert (outcome.stdout, b"Glyph" in outcome.stderr) == (b"image/png\n", False), outcome
    assert trio.run(workspace.read, "files/压力.png").startswith(b"\x89PNG")


def test_doctor_names_the_font_to_install_when_commands_can_read_none(monkeypatch):
    monkeypatch.setattr(fonts, "readable_paths", list)
    every_check = Doctor.checks
    monkeypatch.setattr(Doctor, "checks", lambda d: [c for c in every_check(d) if c == d.fonts])
    monkeypatch.setattr(doctor, "configure_logging", lambda level: None)
    result = CliRunner().invoke(doctor.command)
    assert result.exit_code == 0
    assert result.output.startswith("note  fonts:") and "fonts-wqy-microhei" in result.output


def test_epanet_solves_a_network(shell, workspace):
    trio.run(workspace.save, "a.inp", TWO_PIPES.encode())
    assert shell("cd tmp; " + shlex.join(["python", "-c", SOLVE])).stdout == b"47.20\n"
