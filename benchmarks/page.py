"""How soon the workbench shows a network of 12,527 nodes, and how smoothly it pans.

Chromium runs headless and draws without a GPU. The same drag over a network of three nodes shows
what this machine's browser can do at best.
"""

import itertools
import math
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, expect

from tests.support.environment import PUBLIC_DATA
from tests.support.model import scripted_model
from tests.support.server import TWO_PIPES
from tests.support.stack import Stack, running_stack
from tests.workbench.desk import Desk, chromium, open_desk

SHOWN_TARGET_SECONDS = 2
FRAME_TARGET_MS = 34  # Two frames of a 60 Hz screen.
VISITS = 5
SCREEN = {"width": 1600, "height": 900}
SMALL_NETWORK = TWO_PIPES + "[COORDINATES]\nR1 0 0\nJ1 5 1\nJ2 9 7\n"

# The search field appears with the network, whose canvas is painted in the next frame.
WHEN_SHOWN = """window.shownAt = (async () => {
  const frame = () => new Promise(requestAnimationFrame);
  while (!document.getElementById("search")) await frame();
  await frame();
  await frame();
  return performance.now();
})()"""
RECORD_FRAMES = """() => {
  const times = (window.frameTimes = []);
  const note = (time) => times === frameTimes && times.push(time) && requestAnimationFrame(note);
  requestAnimationFrame(note);
}"""


def seconds_to_show(browser: Browser, stack: Stack) -> float:
    """From the sign-in link to the painted network, with an empty browser cache."""
    with open_desk(browser, stack, viewport=SCREEN) as desk:
        desk.page.add_init_script(WHEN_SHOWN)
        desk.page.wait_for_timeout(1500)  # The new window is still setting itself up.
        return desk.sign_in("bwsn2").page.evaluate("shownAt") / 1000


def frames_of_a_drag(desk: Desk) -> list[float]:
    """Milliseconds between frames, over two circles wide enough to need the canvas redrawn."""
    mouse, (x, y, radius) = desk.page.mouse, (1060, 470, 330)
    mouse.move(x + radius, y)
    mouse.down()
    desk.page.evaluate(RECORD_FRAMES)
    for step in range(1, 181):
        angle = step * math.tau / 90
        mouse.move(x + radius * math.cos(angle), y + radius * math.sin(angle))
    times = desk.page.evaluate("frameTimes")
    mouse.up()
    return [later - earlier for earlier, later in itertools.pairwise(times)]


def report_drag(name: str, frames: list[float], best: list[float]) -> None:
    slow = statistics.quantiles(frames, n=20)[-1]
    mean = statistics.fmean(frames)
    print(
        f"pan, {name}: {1000 / mean:.0f} frames/s, {mean / statistics.fmean(best):.2f} x the frame "
        f"time of three nodes; 95% within {slow:.0f} ms, {slow / FRAME_TARGET_MS:.2f} x the target "
        f"of {FRAME_TARGET_MS} ms; longest {max(frames):.0f} ms"
    )


def report_shown(name: str, seconds: float) -> None:
    ratio = seconds / SHOWN_TARGET_SECONDS
    print(f"shown, {name}: {seconds:.2f} s, {ratio:.2f} x the target of {SHOWN_TARGET_SECONDS} s")


def measure(browser: Browser, stack: Stack) -> None:
    with open_desk(browser, stack, viewport=SCREEN) as desk:
        best = frames_of_a_drag(desk.sign_in("small"))
    report_shown("the model's first opening", seconds_to_show(browser, stack))
    later = statistics.median(seconds_to_show(browser, stack) for _ in range(VISITS))
    report_shown(f"median of {VISITS} later visitors", later)

    with open_desk(browser, stack, viewport=SCREEN) as desk:
        report_drag("whole network", frames_of_a_drag(desk.sign_in("bwsn2")), best)
        desk.button("Pressure").click()
        expect(desk.legend).to_contain_text("Pressure (")
        report_drag("coloured by pressure", frames_of_a_drag(desk), best)
        for _ in range(3):
            desk.button("Zoom in").click()
        report_drag("coloured, 8 times closer", frames_of_a_drag(desk), best)
        desk.check()


def main() -> None:
    with tempfile.TemporaryDirectory() as name, scripted_model() as model, chromium() as browser:
        small = Path(name, "small.inp")
        small.write_text(SMALL_NETWORK)
        with running_stack(Path(name), model, [small, PUBLIC_DATA / "bwsn2"]) as stack:
            measure(browser, stack)


if __name__ == "__main__":
    main()
