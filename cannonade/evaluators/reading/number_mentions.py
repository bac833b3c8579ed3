"""Finding numbers in text. A number that cannot be read whole is a mention without a value."""

import unicodedata
from collections.abc import Iterator
from decimal import Context, Decimal, localcontext
from itertools import chain, takewhile

import regex

from cannonade.evaluators.reading import context
from cannonade.evaluators.reading.reader import Mention
from cannonade.evaluators.segmentation import SOUTHEAST_ASIAN
from cannonade.evaluators.text import UNSPACED

# Decimal, because in binary 1.1 is not within 0.1 of 1.
ARITHMETIC = Context(prec=200, traps=[])

_SCALE_NAMES = {
    1: "十",
    2: "hundred 百",
    3: "thousand tausend mille mil тыс тысяч тысячи тысяча 千 천",
    4: "万 萬 만",
    5: "lakh lakhs लाख 十万",
    6: "million millions millionen mio millón millones milione milioni milhão milhões miljoen млн 百万 백만",
    7: "crore crores करोड़ 千万 천만",
    8: "亿 億 억",
    9: "billion billions bn milliard milliards milliarde milliarden mrd miliardi miljard млрд 十亿",
    12: "trillion trillions 万亿 兆",
}
_SCALES = {name: Decimal(10) ** power for power, names in _SCALE_NAMES.items() for name in names.split()}
_SCALES |= {"dozen": Decimal(12), "hundred thousand": Decimal(10**5), "mil millones": Decimal(10**9)}
_SUFFIX_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9}
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+")

_LETTER = rf"(?:(?![{UNSPACED}{SOUTHEAST_ASIAN}\p{{Hangul}}])[\p{{L}}\p{{M}}])"
_DIGITS = r"""(?: \d{1,3}+ (?:\ \d{3}(?![\d/]))++ (?:[.,]\d++)?+ | \d++ (?:[.,'_．٫٬]\d++)*+ | (?<![.\w])\.\d++ )"""
_SCALE = "|".join(map(regex.escape, sorted(_SCALES, key=len, reverse=True)))
_SCALED = rf"\ ?(?P<scale>(?i:{_SCALE})) (?!{_LETTER}) (?![克米瓦卡帕分焦升字赫])"
_POWER = r"""(?: (?: \^ | \*\*(?=\d) )
        (?: [{(](?P<power>[-+]?\d{1,4})[})] | (?P<power>[-+]?\d{1,4})(?![.,]?\d) )
    | (?P<power>[⁻⁺]?[⁰¹²³⁴-⁹]{1,4}) )"""
_NUMBER = regex.compile(
    rf"""
    (?= [-－\d.\\\p{{Sc}}¼-¾⅐-⅞负負零マ마] | [mM]inus | [nN]egative )  # Only for speed.
    (?P<minus> (?<!{_LETTER}|[\d)%}}-])[-－] | (?<!\d\ )\b(?i:minus|negative)\  | (?<=[={{($]\ ?)-[ ]
      | [负負] | 零下 | マイナス | 마이너스\ ? )?
    (?: (?P<currency>\p{{Sc}}) (?P<minus>-)? )?
    (?<!{_LETTER}(?<!\b(?:Rs|USD|EUR|GBP|CHF|INR|RM|Rp)|\d\ ?x)|\d)
    (?: (?: (?P<whole>\d++) (?:\ and\ |\ )?+ )?
        (?: \\frac\ ?(?: \{{\ ?(?P<numerator>-?{_DIGITS})\ ?\}} | (?P<numerator>\d) )
                 \ ?(?: \{{\ ?(?P<denominator>-?{_DIGITS})\ ?\}} | (?P<denominator>\d) )
          | (?P<vulgar>[¼-¾⅐-⅞]) )
      | (?P<whole>\d++) (?:\ and\ |\ ) (?P<numerator>\d{{1,2}}) [/⁄] (?P<denominator>\d{{1,2}}) (?![.,]?\d)
      | (?P<whole>\d++) (?P<half>\ and\ a\ half)
      | (?: (?P<digits>{_DIGITS}) {_SCALED} (?:\ (?=\d{{1,4}}+\ ?(?i:{_SCALE})))?+ ){{1,4}}+ (?P<remainder>\d++)?
      | (?P<numerator>{_DIGITS})
        (?: [eE](?P<exponent>[-+]?\d{{1,4}})(?!\d)
          | (?P<times_ten>\ ?[×x*·]\ ?10)? {_POWER}
          | (?:\ /\ |[/⁄]) (?P<denominator>{_DIGITS})
          | (?P<suffix>[kKmMB])(?![\w/²³^]) )? )
    (?(digits)|(?:{_SCALED})?)
    """,
    regex.VERBOSE,
)
# Ungrouped, in groups of three with one separator throughout, or in Indian grouping.
_INTEGER = regex.compile(r"\d*+|(?!0)\d{1,3}(\D)\d{3}(?:\1\d{3})*+|(?!0)\d{1,2}(?:,\d\d)+,\d{3}")
_LIST_ITEM = regex.compile(r"-?\d++(?:\.\d++)?")
_AMBIGUOUS_GROUP = regex.compile(r"[.,]\d{3}")
_DECIMAL_COMMA_LANGUAGE = regex.compile(
    r"""(?ix) \d\ ?(?:€|euro\b) | R\$ | \bRp | \p{Cyrillic}{3}
    | \b(?: ist | sind | und | der | das | beträgt | kostet | antwort | ergebnis | sont | une | réponse | reste | una
          | respuesta | resultado | (?:hay|son|es)(?=\ \d) | sono | è | é | são | resposta | zijn | het )\b"""
)
# The 2 in "m^2", "x_2", "v1.2" and "[2]" is not a number of its own.
_NOT_A_NUMBER_BEFORE = context.compile_prefix(rf"{_LETTER} (?: [\^_] [{{(]? -? | \d+\. )")
_CITATION = regex.compile(r"(?<=[\p{L}.,] ?\[)\d{1,2}\]")
_PAIR = regex.compile(r"(?<=[(\[])-?\d{1,2},\d{1,2}[)\]]")  # A point or an interval, not a decimal comma.
_PARTIAL_BEFORE = context.compile_prefix(
    r"""(?: [\^√∛] | \}\ ?\{ | \\(?!boxed|fbox)[a-z]+(?:\[\d\])?\ ?\{
        | \b(?:sqrt|log|ln|sin|cos|tan|exp)[_\d]*[\ \[]? ) [{(\ ]?
    | \d: | [\d)}π]/ | \d-\d+- | 分之 | \b(?: root\sof | power\sof | is\ - )\s"""
)
_PARTIAL_AFTER = context.compile_suffix(
    r"""\ ?(?: [π√^∞] | \\(?:pi|sqrt|frac|ln|log|sin|cos|tan)(?![a-z]) | pi\b | sqrt ) | \.?\\(?:overline|bar|dot)
    | [:/]\d | /[(π√\\] | -\d+-\d | 分之 | (?-i:[xyzin])(?!\w|\ [a-z]{2}) | [eE][-+]?\d | !\ ?[}=] | \p{Mn} | [⁰¹²³⁴-⁹]
    | \s(?: to\sthe\s(?:\w+\s)?power | squared | cubed | factorial | halves | thirds | fourths | fifths | tenths )\b"""
)


def find_numbers(text: str, spans: list[range]) -> Iterator[Mention[Decimal]]:
    decimal_points = _rank_decimal_points(text)
    matches = chain.from_iterable(_find_matches(text, span) for span in spans)
    for index, match in enumerate(matches):
        start, end = match.span()
        if context.match_before(_NOT_A_NUMBER_BEFORE, text, start) or (index and _CITATION.match(text, start)):
            continue
        is_partial = context.match_before(_PARTIAL_BEFORE, text, start) or context.match_after(
            _PARTIAL_AFTER, text, end
        )
        if is_partial or _PAIR.match(text, start):
            yield Mention(start, end, None)
        elif (value := _evaluate_match(match, decimal_points)) is None and _is_list(match[0]):
            yield from (Mention(*item.span(), Decimal(item[0])) for item in _LIST_ITEM.finditer(text, start, end))
        else:
            yield Mention(start, end, value)


def _find_matches(text: str, span: range) -> Iterator[regex.Match[str]]:
    """Yield the matches that start in `span`. The search goes on after it, so that its end cuts no number short."""
    matches = _NUMBER.finditer(text, span.start, span.stop + context.WINDOW_CHARACTERS)
    return takewhile(lambda match: match.start() < span.stop, matches)


def _is_list(text: str) -> bool:
    """Whether `text` is a list without spaces, such as "1,2,3". An item such as "000" shows a malformed number."""
    items = text.split(",")
    return len(items) > 2 and all(_LIST_ITEM.fullmatch(item) and not regex.match(r"0\d|\d{3}", item) for item in items)


def parse_number(text: str) -> Decimal | None:
    """Return the value of `text` if all of it is one number, with an optional currency sign or percent sign."""
    match = _NUMBER.match(text := text.removeprefix("+"))
    if not match or not regex.fullmatch(r" ?[%\p{Sc}]|", text[match.end() :]):
        return None
    return _evaluate_match(match, _rank_decimal_points(text))


def _rank_decimal_points(text: str) -> str:
    """Return both decimal separators, with the likelier one for the language of `text` first."""
    return ",." if _AMBIGUOUS_GROUP.search(text) and _DECIMAL_COMMA_LANGUAGE.search(text) else ".,"


def _evaluate_match(match: regex.Match[str], decimal_points: str) -> Decimal | None:
    with localcontext(ARITHMETIC):
        value = _sum_scaled_parts(match, decimal_points) if match["digits"] else _evaluate_term(match, decimal_points)
        if not value.is_finite():
            return None
        return value.copy_negate() if match["minus"] else value


def _sum_scaled_parts(match: regex.Match[str], decimal_points: str) -> Decimal:
    """Evaluate "2.4 million" or "1億2000万"."""
    scales = [_SCALES.get(name.lower(), Decimal("NaN")) for name in match.captures("scale")]
    remainder = match["remainder"] or ""
    # "3万5" is colloquial for 35,000.
    if scales != sorted(set(scales), reverse=True) or (remainder and len(remainder) < scales[-1].adjusted()):
        return Decimal("NaN")
    parts = zip(match.captures("digits"), scales, strict=True)
    return sum((_parse_digits(digits, decimal_points) * scale for digits, scale in parts), Decimal(remainder or 0))


def _evaluate_term(match: regex.Match[str], decimal_points: str) -> Decimal:
    numerator, denominator = match["numerator"], match["denominator"] or "1"
    if match["vulgar"] or match["half"]:
        numerator, denominator = unicodedata.normalize("NFKC", match["vulgar"] or "½").split("⁄")
    value, divisor = _parse_digits(numerator, decimal_points), _parse_digits(denominator, decimal_points)
    if match["whole"] or match["denominator"] or match["vulgar"]:
        value = (Decimal(match["whole"] or 0) * divisor + value) / divisor
    if power := match["exponent"] or match["power"]:
        exponent = int(power.translate(_SUPERSCRIPTS))
        value = value.scaleb(exponent) if match["exponent"] or match["times_ten"] else value**exponent
    if suffix := match["suffix"]:
        if match["currency"] or suffix == "k":
            value *= _SUFFIX_SCALES[suffix.lower()]
        elif suffix != "m":  # Without a currency, "5M" may be millions or molar, and "300K" thousands or kelvin.
            return Decimal("NaN")
    return value * _SCALES.get(match["scale"].lower(), Decimal("NaN")) if match["scale"] else value


def _parse_digits(text: str, decimal_points: str) -> Decimal:
    """Return NaN for malformed grouping. If "1,250" or "1.250" fits both `decimal_points`, the first applies."""
    if text.startswith("-"):
        return -_parse_digits(text[1:], decimal_points)
    if text.isdecimal():
        return Decimal(text)
    text = text.replace("．", ".").replace("٫", ".")
    for point in decimal_points:
        integer, _, fraction = text.partition(point)
        if _INTEGER.fullmatch(integer) and (fraction.isdecimal() or not fraction):
            return Decimal(f"0{''.join(filter(str.isdecimal, integer))}.{fraction}")
    return Decimal("NaN")
