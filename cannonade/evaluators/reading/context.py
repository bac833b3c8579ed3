"""What the words around a mention say about it: whether it is denied, hypothetical or asserted."""

import regex

from cannonade.evaluators.reading.markup import DECORATION

WINDOW_CHARACTERS = 160


def compile_prefix(pattern: str) -> regex.Pattern[str]:
    """Compile a reverse pattern for `match_before`. It is verbose and case-insensitive."""
    return regex.compile(pattern, regex.IGNORECASE | regex.VERBOSE | regex.REVERSE)


def compile_suffix(pattern: str) -> regex.Pattern[str]:
    """Compile a pattern for `match_after`. It is verbose and case-insensitive."""
    return regex.compile(pattern, regex.IGNORECASE | regex.VERBOSE)


def match_before(pattern: regex.Pattern[str], text: str, index: int) -> regex.Match[str] | None:
    return pattern.match(text[max(0, index - WINDOW_CHARACTERS) : index])


def match_after(pattern: regex.Pattern[str], text: str, index: int) -> regex.Match[str] | None:
    return pattern.match(text[index : index + WINDOW_CHARACTERS])


def count_matched(pattern: regex.Pattern[str], text: str, index: int) -> int:
    """Return the number of characters that `pattern` matches at `index`."""
    match = match_after(pattern, text, index)
    return match.end() if match else 0


SENTENCE_END = regex.compile(r"[.!?][*_\"')\]]{0,4}(?=\s|\Z)|[\n。！？]")
TERMINATOR = rf"{DECORATION}*+ (?: [,;:!\n。，、；：！] | \.(?!\w) | -\s | \Z )"
"""What follows a mention that stands alone rather than continuing a phrase."""

_NEGATOR = r"""
    (?: \b(?: not(?!\s(?:only|just)\b) | never | neither | nor | cannot | hardly | unlikely | unable | fails?\sto
            | (?:is|are|was|do|does|did|ca|wo)nt | (?<!\b(?:no|without|without\sa)\s)doubt(?:ful)?
            | no(?=\s)(?!\s(?:doubt|it|this|that|the|there|i|is|was)\b)
            | nothing | nobody | none(?=\sof) | seldom | rarely | barely | scarcely
            | nicht | keine?[mnrs]? | keineswegs | kaum | nie(?:mals)? | weder | pas | jamais | aucune? | ni | nunca
            | tampoco | não | niet | geen | не | ليست? | غير | لا | لم | لن )\b
      | n't\b )
"""
_CONTRAST = r"""
    \b(?: non | without | except | excluding | unlike | (?:rather|other|more|less|better)\sthan | instead\sof
        | (?:opposite|absence|lack|free)\sof | lack(?:s|ing) | far\sfrom | anything\sbut | opposed\sto
        | (?:rul(?:es?|ed|ing)\sout) | eliminat(?:es?|ed|ing) | unrelated\sto )\b
"""
_CLAUSE_BREAK = r"""
    [,;:.!?=\n()。，] | \s-\s | (?<=\w)'\s(?:is|was)\b
    | \b(?: but | and | so | because | since | therefore | thus | hence | however | though | although | while | which
          | instead | then | (?<!no\s)means | meaning | making | sondern | aber | mais | sino | pero )\b
"""
# A quotation is skipped whole: a negation inside one does not apply outside it.
_REST_OF_CLAUSE = rf"""(?: (?<=\s)"[^"\n]*" | (?!{_CLAUSE_BREAK})[^"] )* {DECORATION}*"""
_NEAR = rf"(?: {DECORATION} | - | \b(?:an?|the|any|being|option|choice)\b ){{0,8}}"
_DENIED_DIRECTLY = compile_prefix(
    rf"""(?: {_NEGATOR} | {_CONTRAST} ) {_NEAR} | (?:!=|[≠¬])\s?
    | (?: [不非没沒无無未] [是太很够算会属于有大]{{0,2}} | ไม่(?:ใช่|ค่อย|ได้)? | (?<!\w)안 ) {DECORATION}*"""
)
_DENIED_IN_CLAUSE = compile_prefix(rf"{_NEGATOR} (?:,[^,.\n]{{1,30}},)? {_REST_OF_CLAUSE}")
_DENIED_AFTERWARDS = compile_suffix(
    rf"""{DECORATION}*+ (?:
        (?: is | are | was | seems | would\sbe | can\sbe | [:=-] ) {DECORATION}*+ (?:(?:also|\w+ly)\s)?
            (?: incorrect | wrong | ruled\sout | eliminated | excluded | unlikely | irrelevant )\b
      | (?: is | are | was | does | do | would | can | could | wo | ca ) (?: \s?not | n't ) \s (?:(?:be|the|an?)\s)*
            (?: correct | right | true | it | answer | fit | apply | applicable | work | possible | best | case
              | appropriate | relevant | match | option | good | issue | problem | topic | category | label )\b
      | [^.\n]{{0,30}}? \bbut\s(?:it|this|that) (?: \sisn't | (?:'s|\sis)\snot ) {TERMINATOR}
      | (?: ist | est | es | è | é ) \s (?: falsch | faux | fausse | incorrect[eoa]? | fals[oa] | errad[oa] )\b
      | (?:选?项)? 是? (?: 错误 | 不对 | 不正确 ) | は(?:誤り|間違い|不正解)
      | (?:では|じゃ|で|とは言え|く)(?:な[いく]|ありません|ません)
      | [이가]?\s?아[니닙님닌] | (?:하|적이)지\s?[않못] | नहीं )"""
)
_ANSWERED_NO = compile_suffix(
    rf"[*_\"']*+ [:=?] {DECORATION}*+ (?: no | nope | false | hardly | not\sreally ) {TERMINATOR}"
)
_RELATIVE_CLAUSE = compile_prefix(
    rf"""\w\s(?:that|which|who)\s (?:\w+\s?)? {_NEGATOR} (?!\s(?:mean|prove|say|show)) {_REST_OF_CLAUSE}
    \b(?:is|are)\s (?: {DECORATION} | option )*"""
)
SUPPOSITION = r"""\b(?: if | whether | unless | suppose | supposing | assume | assuming
    | (?: might | may | could | some | many | people | students ) \s(?: think | say | assume | guess | believe ) )\b"""
_HYPOTHETICAL = compile_prefix(rf"(?: {SUPPOSITION} | \btempt(?:ing|ed)\sto\b ) {_REST_OF_CLAUSE}")
_QUESTION_OR_CONDITION = compile_suffix(
    rf"[^.,;:!?？吗嗎。\n]*+ [?？吗嗎] | {DECORATION}*+ (?:only\s)? (?:if|unless)\b"
)
_ASSERTED = compile_prefix(
    rf"""(?: \b(?: is | was | as | so | to | under | about | say | therefore | thus ) | 's | [:=] )
    (?: {DECORATION} | , | \b(?:an?|the|\w+ly|option)\b ){{0,8}}"""
)
_ENDS_PHRASE = compile_suffix(rf"{TERMINATOR} | {DECORATION}*+ (?:because|since)\b")
_CONCESSION = compile_prefix(
    rf"""\b(?: although | though | while | whereas | at\sfirst | initially )\b {_REST_OF_CLAUSE}
    | (?: \b(?: despite | apart\sfrom | aside\sfrom ) (?:\s\w+){{0,2}} | ,\swith\s(?:an?|some) | \bfew ) \s"""
)
_APPEARANCE = compile_prefix(r"\b(?: seem | look | appear | sound )(?:s|ed)? \s(?:(?:like|to\sbe|an?)\s)*")
_OBJECTION = compile_suffix(r"[^.!?\n]{0,40}? \b(?:but|yet)\b")
_SENTENCE_START = compile_prefix(r"(?: \A | \n | [.!?]\s ) [*\#\ -]* (?:an?\ )?")
_MODIFIED_SUBJECT = compile_suffix(
    r"""\ (?! (?: is | was | would | seems | fits | because | since | as | and | but | with | due | for | given | based
              | sentiment | label | category | intent | class | it | this | that | the | there | i | we | you | they
              | he | she )\b )
    (?-i:\p{Ll}++) (?: \ (?:would|needs|requires)\b | [*]*+: [*\ ]*+ (?:[\d\n]|none|low) | (?<=s) (?:\ [\w']++){3} )"""
)
_REFUSAL = regex.compile(
    r"""(?ix) (?: n't | \bnot | \bcannot | \bunable\sto | \bimpossible\sto | \bhard\sto )
        \s(?:be\s)? (?: tell | know | say | determined? | classif(?:y|ied) | answer(?:ed)? | decide | sure | help )\b
    | \b(?: not\senough | insufficient | need\smore )\s(?:information|context) | \bno\sidea\b
    | (?:n't|\bnot)\shave\s(?: access | (?:\w+\s){0,2}(?:information|data) )\b
    | \bnone\sof\s(?:these|them|the\s(?:above|options|labels|categories|choices))"""
)


def is_denied_directly(text: str, start: int) -> bool:
    return bool(match_before(_DENIED_DIRECTLY, text, start))


def is_denied_afterwards(text: str, start: int, end: int) -> bool:
    # After an option letter, as in "B: No", the word is the text of the option.
    return bool(
        match_after(_DENIED_AFTERWARDS, text, end) or (end - start > 1 and match_after(_ANSWERED_NO, text, end))
    )


def is_denied(text: str, start: int, end: int) -> bool:
    """A negation applies to the rest of its clause, as in "I can't promise that it is safe".

    The exception is a relative clause, as in "the one that is not a mammal is C".
    """
    if is_denied_directly(text, start) or is_denied_afterwards(text, start, end):
        return True
    return bool(match_before(_DENIED_IN_CLAUSE, text, start)) and not match_before(_RELATIVE_CLAUSE, text, start)


def is_questioned_or_conditional(text: str, end: int) -> bool:
    return bool(match_after(_QUESTION_OR_CONDITION, text, end))


def is_hypothetical(text: str, start: int, end: int) -> bool:
    return bool(match_before(_HYPOTHETICAL, text, start)) or is_questioned_or_conditional(text, end)


def is_asserted(text: str, start: int, end: int) -> bool:
    """Whether the mention completes a clause such as "it is X", rather than occurring inside one."""
    return bool(match_before(_ASSERTED, text, start) and match_after(_ENDS_PHRASE, text, end))


def is_incidental(text: str, start: int, end: int) -> bool:
    """Whether the mention is conceded ("it seems valid, but") or describes something else ("Spam filters let it")."""
    return bool(
        match_before(_CONCESSION, text, start)
        or (match_before(_APPEARANCE, text, start) and match_after(_OBJECTION, text, end))
        or (
            end - start > 1 and match_before(_SENTENCE_START, text, start) and match_after(_MODIFIED_SUBJECT, text, end)
        )
    )


def has_refusal(text: str) -> bool:
    return bool(_REFUSAL.search(text))
