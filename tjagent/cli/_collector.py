"""What a start makes lasts for ever. Walking it would slow the start, then stall streams."""

import gc


def hold_back() -> None:
    gc.set_threshold(200_000)


def resume() -> None:
    gc.freeze()
    gc.set_threshold(5_000)
