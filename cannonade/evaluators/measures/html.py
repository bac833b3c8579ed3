"""html_validation. Only authored elements count: those that a tag in the answer made, not the parser."""

import re
from collections.abc import Iterator
from typing import Any

from justhtml import Element, JustHTML, Text

from cannonade.errors import EvaluatorError
from cannonade.evaluators import fields
from cannonade.evaluators.score import EMPTY_OUTPUT, Score
from cannonade.evaluators.text import WHITESPACE, first_few, trim, utf16_units
from cannonade.formats.evaluation import Evaluation, HtmlValidation

LONGEST_DOCUMENT = 200_000
_XML_DECLARATION = re.compile(rf"<\?xml[?{WHITESPACE}]", re.IGNORECASE)
# Inside a template, the parser gives these elements no position. An attribute of ours marks their tags instead.
_UNPLACED_TAG = re.compile(r"(?ai)<(?:table|caption|col|colgroup|thead|tbody|tfoot|tr|td|th|form)(?=[\t\n\f\r />])")
_MARK = "data-authored"
_KNOWN_TAGS = """
a abbr address area article aside audio b base bdi bdo blockquote body br button canvas caption cite code col colgroup
data datalist dd del details dfn dialog div dl dt em embed fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6
head header hgroup hr html i iframe img input ins kbd label legend li link main map mark math menu meta meter nav
noscript object ol optgroup option output p picture pre progress q rp rt ruby s samp script search section select slot
small source span strong style sub summary sup svg table tbody td template textarea tfoot th thead time title tr track
u ul var video wbr
"""
KNOWN_TAGS = frozenset(_KNOWN_TAGS.split())


def html_validation(evaluation: Evaluation, output: str) -> Score:
    markup = trim(output)
    if not markup:
        return Score(0, EMPTY_OUTPUT, passed=False)
    if len(utf16_units(markup)) > LONGEST_DOCUMENT:
        raise EvaluatorError(f"Model output exceeds the {LONGEST_DOCUMENT} character limit for HTML validation")
    if _XML_DECLARATION.match(markup):
        return Score(0, "Output is an XML document, not HTML", passed=False)

    names = []
    marked = _UNPLACED_TAG.sub(rf"\g<0> {_MARK}", markup)
    for node in _walk(JustHTML(marked, sanitize=False, track_node_locations=True).root):
        if isinstance(node, Element):
            if _is_authored(node):
                names.append(node.name.lower())
            elif any(isinstance(child, Text) and trim(child.data or "") for child in node.children):
                return Score(0, "Output has text outside of any HTML element", passed=False)
    if not names:
        return Score(0, "Output contains no HTML elements", passed=False)
    return _scored(names, evaluation)


def _scored(names: list[str], evaluation: Evaluation) -> Score:
    tags = evaluation.html_validation or HtmlValidation()
    blocked = _tag_names(tags.blocked_tags)
    accepted = (_tag_names(tags.allowed_tags) or KNOWN_TAGS) - blocked
    rejected = [name for name in names if name not in accepted]
    valid = len(names) - len(rejected)
    details = f"{valid}/{len(names)} elements valid"
    if rejected:
        details += f" · rejected: {first_few(list(dict.fromkeys(rejected)))}"
    threshold = fields.threshold(evaluation)
    strict = threshold is None or threshold >= fields.DEFAULT_THRESHOLD
    return Score(valid / len(names), details, passed=False if strict and blocked.intersection(names) else None)


def _tag_names(entries: list[str] | None) -> frozenset[str]:
    return frozenset(re.sub(r"\A<|/?>\Z", "", trim(entry)).lower() for entry in entries or []) - {""}


def _walk(root: Any) -> Iterator[Any]:
    """In document order, without recursion: the markup may be nested to any depth."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        if content := getattr(node, "template_content", None):
            pending.extend(reversed(content.children))
        pending.extend(reversed(node.children or ()))


def _is_authored(element: Element) -> bool:
    start = element.origin_offset
    if start is None:
        return _MARK in element.attrs
    if element.namespace != "html" or element.name not in ("html", "body"):
        return True
    # The parser also gives a position to an implied html or body whose tag turns up later.
    return all(node.origin_offset is None or node.origin_offset >= start for node in _walk(element))
