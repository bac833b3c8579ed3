"""Refuses a plan that needs packages which the small install leaves out."""

import re
import shlex
import sys
from importlib.metadata import requires
from importlib.util import find_spec

from cannonade.errors import InputError
from cannonade.formats.plan import Plan
from cannonade.formats.provider import ModelSpec

_OPTIONAL_PACKAGES = ("sentence-transformers", "torch", "transformers")


def check_packages(plan: Plan) -> None:
    if plan.options.pool:  # The workers generate and grade.
        return
    for model in plan.requested_models:
        check_model_packages(model)
    if any(each.type == "cosine_similarity" for case in plan.cases for each in case.evaluations):
        _require_packages("The evaluator cosine_similarity", *_OPTIONAL_PACKAGES)


def check_model_packages(model: ModelSpec) -> None:
    if model.provider.type == "hf":
        _require_packages(model.label, "torch", "transformers")


def _require_packages(feature: str, *packages: str) -> None:
    if missing := [package for package in packages if not find_spec(package.replace("-", "_"))]:
        specifiers = [
            each for each in requires("cannonade") or [] if re.split(r"[^\w-]", each)[0] in _OPTIONAL_PACKAGES
        ]
        command = shlex.join(["uv", "pip", "install", "--python", sys.executable, "--compile-bytecode", *specifiers])
        raise InputError(f"{feature} needs {', '.join(missing)}, which this install leaves out. To add them: {command}")
