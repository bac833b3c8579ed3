"""Two sides of a comparison as one table, so that whatever tells a run's models apart tells the sides apart too."""

import polars as pl

from cannonade.formats.table import Results


def side_by_side(before: Results, after: Results) -> Results:
    """Each label gets the name of its side after it."""
    sides = {" (before)": before, " (after)": after}
    models = [
        model.model_copy(update={"label": model.label + side})
        for side, results in sides.items()
        for model in results.header.models
    ]
    rows = pl.concat(results.rows.with_columns(pl.col("label") + side) for side, results in sides.items())
    return Results(after.header.model_copy(update={"models": models}), rows)
