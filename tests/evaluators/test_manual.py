import json
import re
from pathlib import Path

from cannonade.evaluators import EVALUATORS, problems
from cannonade.formats.evaluation import Evaluation

MANUAL = Path(__file__).parents[2] / "docs" / "evaluators.md"


def test_the_manual_has_a_valid_example_of_every_type():
    lines = re.findall(r'^ *(\{ "type".*\}),?$', MANUAL.read_text(encoding="utf-8"), re.MULTILINE)
    examples = [Evaluation.model_validate(json.loads(line)) for line in lines]

    assert {example.type for example in examples} == set(EVALUATORS)
    assert [(problems(example), example.model_extra) for example in examples] == [([], {})] * len(examples)
