"""Text on its way into a browser's field and back. A field cannot hold every character, and must lose none."""

import re

from cannonade.formats.text import printable


def in_field(text: str, *, multiline: bool) -> str:
    return printable(text) if multiline else printable(text).replace("\n", "\\n")


def retyped(original: str, typed: str, *, multiline: bool) -> str:
    """`typed`, in which whatever was left alone is again as in `original`: CRLF, NUL, a lone surrogate."""
    shown = in_field(original, multiline=multiline)
    if shown == typed:
        return original
    if shown == original:
        return typed
    from rapidfuzz.distance import Indel

    spelt: dict[int, tuple[str, int]] = {}  # By where it starts in `shown`: the character, and where it ends there.
    position = 0
    for character in re.findall("\r\n|.", original, re.DOTALL):
        end = position + len(in_field(character, multiline=multiline))
        spelt[position], position = (character, end), end
    line_end = "\r\n" if 0 < original.count("\r\n") == original.count("\n") else "\n"
    pieces = []
    for step in Indel.opcodes(shown, typed):
        if step.tag != "equal":
            pieces.append(typed[step.dest_start : step.dest_end].replace("\n", line_end))
            continue
        position = step.src_start
        while position < step.src_end:
            character, end = spelt.get(position, ("", len(shown) + 1))
            if end > step.src_end:  # Part of its spelling was edited, so the rest is plain text now.
                character, end = shown[position], position + 1
            pieces.append(character)
            position = end
    return "".join(pieces)
