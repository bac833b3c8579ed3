from typing import Any

from docstring_parser import parse_from_object
from pydantic.alias_generators import to_camel

from cannonade.evaluators import EVALUATORS
from cannonade.formats import evaluation, suite


def suite_schema() -> dict[str, Any]:
    """For editors. It lists the evaluator types, which the models leave open so that an unknown one still loads."""
    schema = suite.Suite.model_json_schema()
    # pydantic can read these docstrings itself, but does so at import, which would slow every command.
    for name, definition in (schema["$defs"] | {"Suite": schema}).items():
        model = getattr(suite, name, None) or getattr(evaluation, name)
        for field in parse_from_object(model).params:
            if field.description and (known := definition["properties"].get(to_camel(field.arg_name))):
                known["description"] = field.description
    schema["$defs"]["Evaluation"]["properties"]["type"] = {"enum": sorted(EVALUATORS)}
    schema["$defs"]["Evaluation"]["required"] = ["type"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema
