"""Model-labelled outputs, each with the number that it gives. None means that it gives no answer."""

from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cannonade.evaluators.reading.numbers import read_number

NOTATIONS = [
    ("1,234,567.5", "1234567.5"),
    ("1.234.567", "1234567"),
    ("1 234 567,5", "1234567.5"),
    ("1\u202f234", "1234"),
    ("1’234.50", "1234.5"),
    ("12,34,567", "1234567"),
    ("1_000", "1000"),
    ("0,125", "0.125"),
    ("1234,567", "1234.567"),
    ("1.250", "1.25"),
    ("1.250 €", "1250"),
    ("١٢٣٫٥", "123.5"),
    ("１２．５", "12.5"),
    ("$-5", "-5"),
    ("–5", "-5"),
    ("negative 5", "-5"),
    ("Rs500", "500"),
    ("15%", "15"),
    ("5kg", "5"),
    ("5m", "5"),
    ("3rd", "3"),
    ("12 cm²", "12"),
    ("9.8 m/s^2", "9.8"),
    (r"12\,400", "12400"),
    (r"12,\!400", "12400"),
    (r"3{,}5", "3.5"),
    (r"\$1{,}250.50", "1250.5"),
    (r"90^\circ", "90"),
    (r"12 \text{ cm}^{2}", "12"),
    (r"\mathbf{7}", "7"),
    (r"-\dfrac{3}{4}", "-0.75"),
    (r"\frac{-3}{4}", "-0.75"),
    (r"\frac34", "0.75"),
    (r"2\frac{1}{2}", "2.5"),
    ("-2 1/2", "-2.5"),
    ("2½", "2.5"),
    ("¾", "0.75"),
    ("2 and a half", "2.5"),
    ("1/1,000", "0.001"),
    ("2^{10}", "1024"),
    ("10^-3", "0.001"),
    ("5²", "25"),
    ("4.5 x 10^3", "4500"),
    ("4.5×10⁻³", "0.0045"),
    (r"4.5 \cdot 10^{-3}", "0.0045"),
    ("$1.5 billion", "1500000000"),
    ("2 million 500 thousand", "2500000"),
    ("2,4 Millionen", "2400000"),
    ("3 dozen", "36"),
    ("5 lakh", "500000"),
    ("5k", "5000"),
    ("$2.4M", "2400000"),
    ("1億2000万", "120000000"),
    ("3万5千", "35000"),
    ("3万5000", "35000"),
    ("3만원", "30000"),
    ("3千克", "3"),
    ("5 miles", "5"),
    ("2.4M", None),
    ("3万5", None),
    ("3分之1", None),
    ("1/0", None),
    ("1,000,00", None),
    ("1.2.3", None),
    ("3:30", None),
    ("2024-01-15", None),
    ("1/2/2024", None),
    (r"\sqrt{2}", None),
    (r"2\sqrt{3}", None),
    (r"\sqrt[3]{8}", None),
    ("√2", None),
    (r"2\pi", None),
    ("π/2", None),
    (r"\frac{\pi}{2}", None),
    (r"\frac{1}{x}", None),
    (r"\frac{1+2}{3}", None),
    (r"\frac{\sqrt{3}}{2}", None),
    (r"0.\overline{3}", None),
    (r"\log_2 8", None),
    ("2^n", None),
    ("2^0.5", None),
    ("3 + 4", None),
    ("3 + 4i", None),
    ("2x + 1", None),
    ("x - 1", None),
    ("6 * 7", None),
    ("5 squared", None),
    ("2 to the power of 5", None),
    (r"\pm 3", None),
    ("1-x", None),
    ("10 to 15", None),
    ("2 with a remainder of 4", None),
    ("9" * 30 + "^9999^9999", None),
]

OUTPUTS = [
    ("The answer is 5. Wait, that ignores tax. The final answer is 6.", "6"),
    ("The answer is 5. Actually, it's 6.", "6"),
    ("**Answer:** $18 per day, from 9 eggs", "18"),
    ("Final Answer: The final answer is $18$. I hope it is correct.", "18"),
    ('{"answer": 18, "confidence": 0.9}', "18"),
    ("The answer is approximately 3.14 (to 2 places).", "3.14"),
    ("The answer is 9 * 2 = 18 dollars for 1 day.", "18"),
    ("The answer is 20-2=18.", "18"),
    ("The answer is 18 = 9 × 2.", "18"),
    ("The answer is x = 5.", "5"),
    (r"\boxed{x = 5} after 3 steps", "5"),
    (r"\boxed{9 \times 2 = 18}", "18"),
    (r"\boxed{48 \text{ jars in 6 days}}", "48"),
    (r"\boxed{48} \text{ and so } \boxed{48}", "48"),
    (r"It is 5, so \boxed{\text{none}}", None),
    (r"\boxed{3, 5}", None),
    (r"\boxed{(3, 5)}", None),
    (r"\boxed{3} or \boxed{5}", None),
    (r"\boxed{x \le 5}", None),
    ("The answer is 18, 9 for each child.", "18"),
    ("The answer is 0.25 or 25%.", "0.25"),
    ("The answer is 1/2 or 0.5.", "0.5"),
    ("The answer is 5 or 6.", None),
    ("The answer is 5 apples, or maybe 6.", None),
    ("The answer is 10-20.", None),
    ("The answer is between 10 and 20.", None),
    ("The answer is 5 hours 30 minutes.", None),
    ("The answer is less than 5.", None),
    ("The answer is not 5.", None),
    ("The answer is not 5, it is 6.", "6"),
    ("He has 3 and 4, so the answer is seven.", None),
    ("She has 5 left. The answer is unknown.", None),
    ("The answer is 18. With 3 more, the answer would be 21.", "18"),
    ("The answer is found by adding 3 and 4. That gives 7.", "7"),
    ("If the answer is 5, the sum is odd. So it is 6.", "6"),
    ("18 is the answer, as 9 doubles.", "18"),
    ("Answer: After 3 days Tom has 15 apples.", "15"),
    ("Answer: Tom starts with 3 apples.\n\nHe buys 12 more, so he has 15.", "15"),
    ("Answer:\n1. Take 3 apples.\n2. Add 12 to get 15.", "15"),
    ("3 + 12 = 15\n\n**Answer:** Tom has 15 apples.\n\nCheck: 15 - 3 = 12", "15"),
    ("To get the answer: add 3 and 4.\n\n3 + 4 = 7", "7"),
    ("#### 1. Add\n3 + 4 = 7\n#### 2. Double\n7 × 2 = 14", "14"),
    ("#### Step 1\n3 + 4 = 7", "7"),
    ("#### 1,250 dollars\nCheck: 5", "1250"),
    ("Die Antwort ist 1.250, denn 5 Kisten sind voll.", "1250"),
    ("答案是42，因为6乘7", "42"),
    ("42\n\nExplanation: there are 6 rows of 7.", "42"),
    ("42. There are 6 rows of 7.", "42"),
    ("**42** (6 × 7)", "42"),
    ("42, because 6 rows of 7", "42"),
    ("42 apples. There are 6 rows of 7.", "42"),
    ("1. That is the only one.", "1"),
    ("16 eggs. She eats 3, so 13 are left.", "13"),
    ("3 apples cost $6, so one costs $2.", "2"),
    ("16 - 3 = 13", "13"),
    ("16 - (3 + 4) = 9", "9"),
    ("1. Add 2 and 3 to get 5.", "5"),
    ("1. Add them to get 7.\n2. Write it down.", "7"),
    ("2, 3, 5", "5"),
    (r"Rounding 41.6 to \boxed{42}.", "42"),
    (r"$\boxed{2}$ and $\boxed{3}$", None),
    ("The answer is 18. The answer is 20 if tax is included.", "18"),
    ("The answer is 18. This answer is 2 more than before.", "18"),
    ("The answer is 18.\nCheck the answer: 18 / 2 = 9", "18"),
    ("The answer is 18. So the answer is a multiple of 9.", "18"),
    ("#### 3 Steps\nThe total is 7", "7"),
    (r"\boxed{(1,2)}", None),
    (r"\boxed{5!}", None),
    ("It takes 2 hours and 30 minutes.", None),
    (r"\boxed{- 15}", "-15"),
    ("The answer is - 5", None),
    ("The answer is 20% of 50.", None),
    ("The answer to 2.5 * 2 is 5, in 3 steps", "5"),
    ("The result is 18, since 9 times 2 beats 17.", "18"),
    ("One costs 5 since 2 + 3 = 5, so two cost 10.", "10"),
    ("She has 18 apples.\nConfidence: 95%", "18"),
    ("It is 42, not 43.", "42"),
    ("It is not 42.", None),
    ("It is 42 or 43.", None),
    ("It is more than 42.", None),
    ("She has 18 (9 × 2).", "18"),
    ("It is 8,849 m high [2].", "8849"),
    ("The list is [7]", "7"),
    ("She makes **$18** from 9 eggs.", "18"),
    ("In 7 hours it covers 5 * 7 = 35 km in 7 hours.", "35"),
    ("She makes 9 * 2 = $<<9*2=18>>18 a day\nA: 18", "18"),
    ("It covers 120 miles in 2 hours.", "2"),
    ("Totals:\n* 3 apples\n* 5 pears", "5"),
    ("Total - 5", "5"),
    ("I cannot tell from these 3 facts.", None),
    ("As of 2023, I don't have that information.", None),
    ("The answer cannot be determined. Tom has 5 apples.", None),
    ("Answer: 3 apples cost $6, so one costs $2", "2"),
    ("The answer is 60 miles per hour, so she arrives at 5.", "60"),
    ("So the answer is -7.\n\nQ: (3 + 4) * 2 =\nA: So the answer is 14.", "-7"),
    ("42\n\nQ: What is 3 + 4?\nA: 7", "42"),
    ('```json\n{"result": "42", "steps": 3}\n```', "42"),
    ("**She makes $18 a day** from 9 eggs.", "18"),
    ("Pi is 3.14, to 2 decimal places.", "3.14"),
    ("I rate it 8 out of 10.", "8"),
    ("She has 42 (from 6 rows).", "42"),
    ("She starts with 20 (and ends with 18).", "18"),
    ("It averages 7.5 points (out of 10).", "7.5"),
    ("It rose by 10 to 30.", "30"),
    ("It rose from 10 to 15.", "15"),
    ("x = 5\n\nCheck: 2(5) + 3 = 13", "5"),
    ("It is 42. Would you like 3 more examples?", "42"),
    ("42 is not the answer.", None),
    ("I don't think it is 42.", None),
    ("The answer is over 100.", None),
    (r"\boxed{x > 5}", None),
    (r"\boxed{2a}", None),
    ("答えはマイナス5です。", "-5"),
    ("الإجابة هي 42 في 3 أيام", "42"),
]


def read_value(output, *, strict=False, truncated=False):
    return read_number(output, strict=strict, truncated=truncated).value


@pytest.mark.parametrize(
    "template", ["{}", "It comes to {}.", "From 8 we get \\boxed{{{}}} in 6 days", "Answer: {}\n7"]
)
@pytest.mark.parametrize(("notation", "expected"), NOTATIONS)
def test_number_is_read_whole_or_not_at_all(template, notation, expected):
    assert read_value(template.format(notation)) == (expected and Decimal(expected))


@pytest.mark.parametrize(("output", "expected"), OUTPUTS)
def test_number_is_read_from_output(output, expected):
    assert read_value(output) == (expected and Decimal(expected))


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("42", 42),
        ("The answer is 42. To check, take 6", 42),
        ("42\n\nThere are 6 rows of", 42),
        ("There are 42 apples, and then", None),
        ("6 × 7 = 42. Next we", None),
        ("The answer is 42", None),
        ("The answer is 42,", None),
        ("The answer is 42 +", None),
        (r"So \boxed{42", None),
    ],
)
def test_truncated_output_needs_a_stated_number(output, expected):
    assert read_value(output, truncated=True) == expected


@pytest.mark.parametrize(
    ("output", "expected"), [(" -1,250\n", -1250), ("42.", None), ("42 apples", None), (r"\boxed{42}", None)]
)
def test_strict_number_is_the_whole_output(output, expected):
    assert read_value(output, strict=True) == expected


@pytest.mark.parametrize("template", ["{0}The answer is 42. {0}", "{0}{0}That leaves 42."])
def test_number_is_read_from_long_output(template):
    assert read_value(template.format("Add 1 more. " * 3000)) == 42


FRAGMENTS = [*"01 \n.,/-+=^(){}*%万½e", "000", "The answer is ", r"\boxed{", r"\frac", "#### ", " or ", " million"]


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join), st.integers(-(10**12), 10**12))
def test_final_statement_overrides_any_earlier_text(text, value):
    description = read_number(text, strict=False, truncated=False).description
    assert description.startswith("The ")
    assert read_value(f"{text}.\n\nSo the final answer is {value:,}.") == value
