"""The phrases and markup that introduce an explicit statement of the answer."""

from collections import deque
from typing import Literal, NamedTuple, cast

import regex

from cannonade.evaluators.reading import context
from cannonade.evaluators.reading.markup import DECORATION

type MarkerKind = Literal["enclosed", "line", "field", "phrase", "adjacent", "suffix", "retraction"]


class Marker(NamedTuple):
    """`kind` says where the value is:

    - enclosed: in `\\boxed{}` or `<answer>`; line: on the rest of the line, after `####`;
    - field: after "Answer:"; phrase: after "the answer is". Both may be followed by a whole sentence;
    - adjacent: directly after the marker, or the marker means nothing; suffix: directly before it;
    - retraction: anywhere after "wait, no", which withdraws whatever came before.
    """

    kind: MarkerKind
    start: int
    end: int


_MAX_MARKER_COUNT = 500  # Only an output that is stuck in a loop has more.
_FINAL = r"(?: final | correct | right | best )"
_CLASS = r"""(?: label | category | class | classification | sentiment | intent | verdict | rating | decision
    | prediction | conclusion | topic | tone )"""
_ANSWER = rf"(?: (?:final_?)?answer | {_FINAL}\s(?: option | choice | letter | response | result | {_CLASS} ) )"
_QUALIFIER = r"""(?: \s(?: to | for | of | that | here | in | then | therefore )\b
    (?: "[^"\n]{0,200}+" | [^.,:;!?\n"] | [.,]\d ){0,80}? )?"""
_COLON = r"""[*_"']{0,3}+ \s?[:：=]"""
_TRANSLATED = r"""
    \b(?: antwort | réponse | respuesta | risposta | resposta | antwoord | ответ | jawaban(?:nya)? )
        (?:\s(?: finale? | correcte | correcta | corretta | correta ))?
        (?: [*]{0,2}\s?: | \s(?: ist | lautet | est | es | è | é | is | adalah | - )(?!\w) )
    | (?:答案|正确选项|正解|答え|정답|คำตอบ|उत्तर) [*]{0,2}\s?
        (?: [:：] | (?:应该|應該)?[是为為] | 选 | は | 은 | คือ | है )
    | 答[:：] | 故选 | (?:الإجابة|الجواب) (?:\s(?:الصحيح|النهائي)ة?)? (?: \s?: | \sه[يو]\b )
"""


def _compile_markers(pattern: str) -> regex.Pattern[str]:
    # For speed: no marker starts inside an English word, or at a space within a line.
    start = r"(?-i: (?<![a-zA-Z])(?=[^ ]) | (?=[^a-zA-Z ]) | ^ )"
    return regex.compile(rf"(?>{start}) (?: {pattern} )", regex.IGNORECASE | regex.VERBOSE | regex.MULTILINE)


STATEMENTS = _compile_markers(
    rf"""(?P<enclosed> \\(?:boxed|fbox)\s?\{{ | <(?:final_)?answer> )
    | (?P<line> (?<!\#)\#{{4}}(?!\#) )
    | (?P<suffix> \b(?:is|as)\s(?:the|my|our)\s (?: answer | (?:{_FINAL}|better)\s(?:answer|option|choice|{_CLASS}) )\b
        (?![*_]{{0,3}}:) )
    | (?P<field> \b(?:{_ANSWER}|ans) {_COLON} | {_TRANSLATED}
        | ^[\#*\ ]{{0,8}}+ (?:{_FINAL}\s)?answer [*\ ]{{0,4}}+ $ )
    | (?P<phrase> \b{_ANSWER}[*]{{0,2}}+ {_QUALIFIER}
        \s(?: is | was | (?:must|should|will|has\sto)\sbe | remains | becomes | (?=can(?:not|'t)\sbe\sdetermined) )\b )
    | (?P<adjacent> \b(?: wait | actually | sorry | correction | oops | on\ssecond\sthought ) [,:.!\ -]{{1,4}}+
        (?:(?:no|actually)[,.!]?\s)? (?: it's | it\sis | (?:it|that)\sshould\sbe | make\sthat | i\smeant? )\b
        | \bbut\sit(?:'s|\sis)\sactually\b )
    | (?P<retraction> \b(?: wait,\sno | no,\swait | correction | scratch\sthat | i\swas\swrong | i\smade\sa\smistake
        | (?:wait|actually|no),\sthat(?:'s|\sis)\s(?:wrong|incorrect|not\s(?:right|correct)) )[,:.!] )"""
)
"""The last of these states the answer."""

_WEAK_STATEMENT = rf"""\b{_ANSWER} {_QUALIFIER} \s(?: would | seems\sto | appears\sto )\sbe\b
    | \b(?: therefore | thus | so | hence | evaluates\sto ) (?= ,?\s\S{{1,60}}[.!]\Z )"""
NUMBER_HINTS = _compile_markers(rf"(?P<adjacent> {_WEAK_STATEMENT} )")
LABEL_HINTS = _compile_markers(
    rf"""(?P<field> \b{_CLASS} {_COLON} )
    | (?P<phrase> \b(?:sentiment|category|intent|label) {_QUALIFIER} \sis (?=\s[*"]*+(?:mixed|unknown)\b) )
    | (?P<suffix> \bis\s(?:correct|right|best)\b )
    | (?P<adjacent> {_WEAK_STATEMENT} | \b{_CLASS} {_QUALIFIER} \sis\b | \b{_CLASS}(?=\s["*`])
        | \b(?:classif|categori[sz]|label)(?:y|ied|e|l?ed)? \s (?:\w+\s){{0,2}}as\b
        | \b(?:i|we)(?:'d|'ll|\swould|\swill)? \s(?: choose | pick | select | go\swith )\b )"""
)
"""Weaker than STATEMENTS: they count only if there is no statement, and only if they all agree."""

FILLER = context.compile_suffix(
    rf"""(?: {DECORATION} | [\s:：,=≈~\#] | -\s | \.{{3}} | \\boxed | [约約] | 选项
    | \b(?: therefore | thus | then | so | also | still | indeed | now | just | actually | clearly | definitely | simply
          | obviously | probably | most | likely | exactly | approximately | about | around | roughly | equal\sto
          | the | an? | option | choice | letter | number | label | category
          | la | el | l'option | opción | die )\b )*+"""
)
"""What may separate a marker from its value."""

_DISOWNED = context.compile_prefix(
    rf"""\b(?: wrong | incorrect | common | tempting | naive | intuitive | previous | initial | original | your | their
            | his | her | student's | example | sample | another | alternative | possible | long | this | that )\s
    | \b(?: second | next ) [\s-] (?:best\s)?
    | \b(?: check | checking | verify | verifying | confirm )\s(?:the|our|my)\s
    | \b(?: format | form | such\sas | like | e\.g\., | example ):? \s["'`] (?:the\s)? (?:\w+\s)?
    | (?: {context.SUPPOSITION} | (?: n't | \bnot ) \s(?: think | believe | sure | mean | say ) )
        \s (?:that\s)? (?:the\s)? (?:\w+\s)?"""
)


def find_markers(pattern: regex.Pattern[str], text: str, span: range | None = None) -> list[Marker]:
    """Return the last markers in order, except those that the output does not endorse, such as "if the answer is"."""
    span = span or range(len(text))
    return [
        Marker(cast("MarkerKind", match.lastgroup), *match.span())
        for match in deque(pattern.finditer(text, span.start, span.stop), maxlen=_MAX_MARKER_COUNT)
        if match.lastgroup in ("enclosed", "line") or not context.match_before(_DISOWNED, text, match.start())
    ]
