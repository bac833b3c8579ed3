"""Patterns for the text around a number: operators, units, ranges and remarks."""

import regex

from cannonade.evaluators.reading import context
from cannonade.evaluators.reading.markers import FILLER
from cannonade.evaluators.reading.markup import DECORATION
from cannonade.evaluators.reading.reader import SECOND_BOX

# Also the start of an expression, as in "x = 5" or "\sqrt{2}", and a currency code.
VALUE_FILLER = context.compile_suffix(
    rf"{FILLER.pattern} (?: {DECORATION} | \\[a-z]++(?:_\d)? | \b[a-hj-z]\b | [=√π/+±^_] | -\s"
    r"| (?-i:Rs\.?|[A-Z]{3}(?<!NOT)) )*+"
)
_UNIT = r"(?: \ ?[%°\p{Sc}] )? (?: \ ?(?!(?:and|or|x|because|since|so|as|but|is|are)\b)\p{L}[\p{L}/²³]*+ ){0,2}"
_OPERATOR = (
    r"(?: [+×÷±·/^] | \ [-x*]\ | (?<=%)\ of\ | (?<!\*)\*(?!\*)"
    r"| \b(?:plus|minus|times|(?:divided|multiplied)\ by)\b )"
)
OPERATOR_GAP = context.compile_suffix(rf"x?{_UNIT} [\ )}}$]* (?:{_OPERATOR}) [\ ({{$]* | x | \)?\( ")
OPERATOR_BEFORE = context.compile_prefix(r"(?: \b[a-z] | [)}π] ) \ ?[+×÷±·] \ ? | (?: \b[a-z] | [)}π] )\ -\  | ±\ ?")
OPERATOR_AFTER = context.compile_suffix(
    r"""\ ?[+×÷±·] \ ?(?: [a-z]\b | [(\\π√] ) | (?:\ -\ |-)(?: [b-z]\b(?<!i) | [(\\π√] )
    | \+(?!\ ?\S*\d) | (?-i:[a-f])\}"""
)
EQUALS_GAP = context.compile_suffix(rf"{_UNIT} {DECORATION}* (?: [=≈] | equals ) (?: {DECORATION} | \\boxed )*")
RESULT = context.compile_prefix(rf"(?: [=≈] | \bequals ) (?: {DECORATION} | \\boxed )*")
RANGE_OR_LIST_GAP = context.compile_suffix(
    rf"{_UNIT} [\ *$}}]* (?: ,?\ and | to | [&~-] | (?P<comma>[,;、]) ) (?: {DECORATION} | {SECOND_BOX} )*"
)
COMPOUND_UNIT_GAP = context.compile_suffix(
    r"""\ ?(?: hours? | h | minutes? | feet | foot | ft | pounds? | lbs? | dollars? | years? ) \ (?:and\ )?
    | ,?\ (?:with\ (?:a\ )?)? remainder\ (?:of\ )?"""
)
ENDS_LIST_ITEM = context.compile_suffix(rf"{context.TERMINATOR} | \s(?:and|or)\b")
BOUND = context.compile_prefix(
    rf"""(?: \b(?: (?:more|less|fewer|greater|larger|smaller|higher|lower)\sthan | twice | half\sof
               | between\s\S+\sand | answer\sis\s(?: over | under | above | below | at\s(?:most|least) ) )
        | (?<![<>\w])\ [<>] | (?: (?<![<\w/])[a-z]\ ? | \bis\ )[<>]
        | [≤≥] | \\[lg]eq? ) {DECORATION}*"""
)
LEADING_PREFIX = context.compile_suffix(rf"(?: {DECORATION} | [\s≈~] | (?:about|approximately)\s | result[*]*: )*+")
LEADING_SUFFIX = context.compile_suffix(
    rf"""(?P<unit>{_UNIT}) {DECORATION}*? (?: [.!。](?:\s|\Z) | \n | \( | -\ | ,?\ ?(?:because|since|as|which)\b )"""
)
CONCLUSION = context.compile_prefix(
    r"(?: [=≈] | \b(?:so|therefore|thus|hence|total|altogether|leaves|leaving|gives|get)\b ) (?:[^.\n]|\.\d)*"
)
LINE_START = context.compile_prefix(r"(?: \A | \n ) [\ \t*\#]* (?P<step>step\ )?")
LIST_MARKER_END = context.compile_suffix(r"[.)] [*]*+ \ ++ (?!because|since)\S")
PREPOSITION = context.compile_prefix(r"\b(?:in|for|over|after|per|from|on|at|with|of|among|across)\s(?:(?:the|all)\s)?")
OPEN_PARENTHESIS = context.compile_prefix(r"\( [^()\n]*")
UNFINISHED = context.compile_suffix(r",? \ ?[-+×*/^=]? \Z")
POSTSCRIPT = context.compile_prefix(rf"\n {DECORATION}* (?: confidence | check | verification ) {DECORATION}* : [^\n]*")
DOUBTED = context.compile_prefix(rf"(?:n't|\bnot)\ (?:think|believe)\ (?:that\ )?(?:it's|\w+\ is) {DECORATION}*")
REJECTED_OR_QUESTIONED = context.compile_suffix(
    r"""[*]*+ \ is\ (?: wrong | incorrect | not\ (?:correct|right|the\ (?:\w+\ )?answer) )\b | [^.,;:!?=\n]*+ \?"""
)
JUSTIFICATION = context.compile_suffix(
    rf"{_UNIT} {DECORATION}*+ ,?\ ?(?:because|since)\b (?! .*\b(?:so|therefore|thus|and|then)\b )"
)
PREMISE = context.compile_suffix(
    r"(?:\ (?!because|since|as\b)\p{L}++){2,3}+ \ \p{Sc}?\d (?:[^.\n]|\.\d)*? ,\ (?:so|therefore|thus)\b"
)
PRECISION = context.compile_suffix(r"[\ -](?: decimal | significant | sig\b | d\.?p\b | s\.f\b )")
SCALE_MAXIMUM = context.compile_prefix(r"\d [*]*\ (?:\w+\ )? \(? out\ of\ ")
REMARK_GAP = context.compile_suffix(
    rf"{_UNIT} [*$]*+ \ \( (?: from | for | in | after | per | at | as | based | assuming | using | since ) \ [^()\d=]*"
)
RANGE_GAP = context.compile_suffix(r"%?\ to\ \p{Sc}?")
CHANGE = context.compile_prefix(r"\b(?: from | by | add\w* | round\w* | simplif\w+ | reduc\w+ | convert\w* )\ \S?")
BOLD = regex.compile(r"\*\*[^*\n]{1,80}\*\*")
NUMBER_WORD = regex.compile(
    r"(?i)(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|(?:twen|thir|for|fif|six|seven"
    r"|eigh|nine)ty|infinit[ey])\b[\w -]{0,30}"
)
