"""The diff that a person approves before a file is changed."""

import difflib
import io


def unified_diff(path: str, before: str | None, after: str | None) -> str:
    """None stands for a file that does not exist."""
    names = ["/dev/null" if text is None else path for text in (before, after)]
    # Unlike `splitlines`, this breaks only at a line feed.
    old, new = (io.StringIO(text, newline="\n").readlines() for text in (before, after))
    lines = list(difflib.unified_diff(old, new))[2:]
    return f"--- {names[0]}\n+++ {names[1]}\n" + "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
