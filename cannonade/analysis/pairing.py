"""Which models of two runs belong together."""

from collections.abc import Callable, Collection, Sequence

import polars as pl

from cannonade.errors import InputError, NotFoundError
from cannonade.formats.header import ModelHeader
from cannonade.formats.table import Results

_Key = Callable[[ModelHeader], object]

_SAME_MODEL: tuple[_Key, ...] = (lambda m: m.label, lambda m: (m.model, m.variant), lambda m: m.model)
_SAME_NAME: tuple[_Key, ...] = (lambda m: (m.name, m.variant), lambda m: m.name)


def narrowed(results: Results, wanted: str) -> Results:
    """To the models with this label, PROVIDER:NAME, name or PROMPT@VERSION, or the one whose label holds it."""
    header = results.header
    exact = ([m for m in header.models if getattr(m, key) == wanted] for key in ("label", "model", "name", "variant"))
    models = next(filter(None, exact), None)
    if models is None:
        models = [model for model in header.models if wanted.casefold() in model.label.casefold()]
        known = ", ".join(model.label for model in models or header.models)
        if not models:
            raise NotFoundError(f'Run {header.short_id} has no model or prompt version "{wanted}". It has: {known}.')
        if len(models) > 1:
            raise InputError(f'In run {header.short_id}, "{wanted}" could mean any of: {known}. Give more of the name.')
    rows = results.rows.filter(pl.col("label").is_in([model.label for model in models]))
    return Results(header.model_copy(update={"models": models}), rows)


def paired_models(
    before: Sequence[ModelHeader], after: Sequence[ModelHeader], used: Collection[str] = ()
) -> list[tuple[ModelHeader, ModelHeader]]:
    """In the order of `after`. One earlier model may stand against several prompt versions of itself.

    Of several earlier versions, the partner is the one that `after` has `used`, as PROMPT@VERSION.
    """
    if len(before) == len(after) == 1:
        return [(before[0], after[0])]
    keys = [*_SAME_MODEL, *_SAME_NAME]
    if len({model.model for model in before}) == len({model.model for model in after}) == 1:
        keys.append(lambda model: model.variant)
    partners: dict[str, ModelHeader] = {}
    for key in keys:
        free = [old for old in before if old not in partners.values()]
        for new in after:
            matches = [old for old in free if key(old) == key(new)]
            if not matches and key in _SAME_MODEL:
                matches = [old for old in before if key(old) == key(new)]
            if len(matches) > 1 and new.variant is None:
                matches = [old for old in matches if old.variant in used]
            if len(matches) == 1:
                partners.setdefault(new.label, matches[0])
    return [(partners[new.label], new) for new in after if new.label in partners]
