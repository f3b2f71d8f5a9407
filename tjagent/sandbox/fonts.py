"""Whether plots made in the sandbox can carry Chinese labels."""

from pathlib import Path

from tjagent.sandbox.policy import RUNTIME_SOURCE, readable_paths


def chinese_font_advice() -> str | None:
    """What to install, or None if a font is there. Slow: it imports matplotlib and reads fonts."""
    from matplotlib import font_manager, ft2font, rc_params_from_file

    families = rc_params_from_file(RUNTIME_SOURCE / "matplotlibrc")["font.fantasy"]
    trees = readable_paths()
    # A new manager, since the cached one knows nothing of a font installed after it.
    for font in font_manager.FontManager().ttflist:
        readable = any(Path(font.fname).is_relative_to(tree) for tree in trees)
        if (
            readable
            and font.name in families
            and ft2font.FT2Font(font.fname).get_char_index(ord("水"))
        ):
            return None
    return (
        "Plots cannot show Chinese labels. Install WenQuanYi Micro Hei or Noto Sans CJK for all "
        "users (Debian: apt install fonts-wqy-microhei)."
    )
