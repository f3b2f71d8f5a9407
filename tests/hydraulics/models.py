"""Small models, and the textbook formula that their results are checked against."""

from tests.support.server import TWO_PIPES

# A pump lifts water to a loop and a tank, and a PRV feeds a lower zone.
TOWN = """\
[JUNCTIONS]
A 10 0
B 12 10 day
C 14 10 day
D 11 5 day
E 0 0
F 0 4 day
[RESERVOIRS]
R 20
[TANKS]
T 50 3 0.5 6 15 0
[PIPES]
AB A B 400 250 120
BC B C 400 200 120
CD C D 400 150 120
DA D A 400 150 120
CT C T 300 200 120
EF E F 200 100 120
[PUMPS]
PU R A HEAD lift
[VALVES]
V D E 100 PRV 25
[CURVES]
lift 45 38
[PATTERNS]
day 0.5 0.4 0.3 0.3 0.4 0.7 1.2 1.8 1.5 1.2 1.1 1.1 1.2 1.1 1 1 1.1 1.3 1.5 1.4 1.2 1 0.8 0.6
[CONTROLS]
LINK PU CLOSED IF NODE T ABOVE 5.5
LINK PU OPEN IF NODE T BELOW 2.5
[OPTIONS]
Units LPS
[TIMES]
Duration 24:00
"""


def edited(model=TWO_PIPES, **sections):
    """With more lines in those sections."""
    return model + "".join(f"[{name.upper()}]\n{lines}\n" for name, lines in sections.items())


def in_us_units(model=TOWN):
    """The same network in feet, inches, gallons a minute and psi."""
    feet, inches, gpm, psi = 1 / 0.3048, 1 / 25.4, 15.850323, 0.4333 / 0.3048
    factors = {
        "[JUNCTIONS]": {1: feet, 2: gpm},
        "[RESERVOIRS]": {1: feet},
        "[TANKS]": dict.fromkeys(range(1, 6), feet),
        "[PIPES]": {3: feet, 4: inches},
        "[VALVES]": {3: inches, 5: psi},
        "[CURVES]": {1: gpm, 2: feet},
        "[CONTROLS]": {7: feet},
    }
    lines, scale = [], {}
    for line in model.replace("Units LPS", "Units GPM").splitlines():
        scale = factors.get(line, {}) if line.startswith("[") else scale
        words = enumerate(line.split())
        lines.append(" ".join(str(float(w) * scale[n]) if n in scale else w for n, w in words))
    return "\n".join(lines) + "\n"


def hazen_williams(lps, length_m, diameter_mm, roughness):
    """The head loss in metres."""
    return 10.667 * length_m * (lps / 1000 / roughness) ** 1.852 / (diameter_mm / 1000) ** 4.871


def two_pipe_pressure(j1_lps=5, j2_lps=5, p2_mm=150, roughness=120, head_m=60):
    """At J2."""
    first = hazen_williams(j1_lps + j2_lps, 500, 200, roughness)
    return head_m - 12 - first - hazen_williams(j2_lps, 500, p2_mm, roughness)


def change(kind, name=None, **fields):
    return {"type": kind} | ({"id": name} if name else {}) | fields
