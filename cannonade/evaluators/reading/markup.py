"""Reducing LaTeX and typography to plain text before an answer is read."""

import unicodedata

import regex

from cannonade.evaluators.normalization import normalize_text

DECORATION = r"""[ \t*_`"'$()\[\]{}<>«»「」『』【】（）]"""
"""A space, or a Markdown, quotation or bracket character that may surround an answer."""

_FULLWIDTH_LETTERS = regex.compile("[Ａ-Ｚａ-ｚ]+")
_REWRITES = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=\d)(?:\{([,.])\}|(,)\\!\s?)(?=\d)", r"\1\2"),
        (r"(?<=\d)\\[,;: ](?=\d{3}(?!\d))", " "),
        (r"\\(?:left|right|displaystyle)(?![a-zA-Z])|\\[!()]", ""),
        (r"\\(?:q?quad(?![a-zA-Z])|[,;: \[\]])", " "),
        (r"\\([$%_#&])", r"\1"),
        (r"\^(?:\\circ|\{\\circ\})", "°"),
        (r"\\(?:times|cdot)(?![a-zA-Z])", "×"),
        (r"\\div(?![a-zA-Z])", "÷"),
        (r"\\pm(?![a-zA-Z])", "±"),
        (r"\\approx(?![a-zA-Z])", "≈"),
        (r"\\[dtc]frac", r"\\frac"),
        # Twice, for one level of nesting.
        *[(r"\\(?:text(?:bf|it|rm|tt|sf)?|math(?:bf|it|rm|sf)|mbox|bm|boldsymbol)\s?\{([^{}]{0,500}+)\}", r"\1")] * 2,
    )
]


def simplify_markup(text: str, *, normalize: bool = True) -> str:
    if "\\" in text or "{" in text:
        for pattern, replacement in _REWRITES:
            text = pattern.sub(replacement, text)
    text = text.replace("\r\n", "\n")
    if not normalize or text.isascii():
        return text
    text = _FULLWIDTH_LETTERS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    # An em dash separates clauses. Normalization alone would make it a hyphen or a minus sign.
    return normalize_text(text.replace("—", " - "))
