"""Whether a run may pass in CI. The sentences hold names and figures only, since they also go to Prefect and alerts."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from cannonade.analysis.cases import UNGRADED, per_case
from cannonade.analysis.compare import Comparison, Pair, compare
from cannonade.analysis.intervals import ROUNDING, Verdict
from cannonade.analysis.regression import Regression
from cannonade.formats.figures import percent
from cannonade.formats.header import ModelHeader, RunHeader
from cannonade.formats.options import RunOptions
from cannonade.formats.plan import CONFIRMATION_COUNT
from cannonade.formats.table import Results
from cannonade.formats.text import counted, one_line

_MAX_LISTED_CASES = 5


class _Check(NamedTuple):
    is_met: bool
    message: str


@dataclass(frozen=True)
class Gates:
    missed: list[str]
    met: list[str]
    comparison: Comparison | None = None
    is_baseline_missed: bool = False
    unconfirmed_case_ids: dict[str, list[str]] = field(default_factory=dict)
    """By model label: broken cases whose confirmation requests could still change the gate."""

    @property
    def verdict(self) -> Verdict | None:
        return self.comparison.verdict if self.comparison else None


def check_gates(results: Results, baseline: Results | None = None) -> Gates:
    """Apply the gates of the run's options and its required cases.

    A gate is met only if it would also be with every errored or missing answer counted as failed.
    """
    header = results.header
    options = header.options or RunOptions()
    checks: list[_Check] = []
    if header.kind == "pick":
        checks.append(_check_pick(header, options.min_pass_rate))
    else:
        if options.min_pass_rate is not None:
            checks += _check_pass_rates(results, options.min_pass_rate)
        checks += _check_required_cases(results)
    comparison = compare(baseline, results) if baseline else None
    baseline_checks, unconfirmed_case_ids = [], {}
    if baseline and comparison:
        if not comparison.pairs:
            name, labels = _format_baseline(comparison), ", ".join(comparison.only_before)
            checks.append(_Check(False, f"Nothing could be paired with {name}, whose models are: {labels}."))
        has_ungraded = any(map(_format_ungraded, header.models))
        worst_case = compare(baseline, _fail_ungraded(results)) if has_ungraded else comparison
        for pair, worst_pair in zip(comparison.pairs, worst_case.pairs, strict=True):
            regression = Regression.from_rows(pair.before.rows, pair.after.rows)
            baseline_checks.append(_check_pair(_format_baseline(comparison), pair, worst_pair, regression, options))
            if regression.unconfirmed_count and regression.exceeds_limits(options) and pair.verdict != "worse":
                unconfirmed_case_ids[pair.after.model.label] = regression.broken_ids
    checks += baseline_checks
    return Gates(
        missed=[check.message for check in checks if not check.is_met],
        met=[check.message for check in checks if check.is_met],
        comparison=comparison,
        is_baseline_missed=not all(check.is_met for check in baseline_checks),
        unconfirmed_case_ids=unconfirmed_case_ids,
    )


def _check_pick(header: RunHeader, required: float | None) -> _Check:
    goal = "the required share of the cases" if required is None else f"{_format_exactly(required)} of the cases"
    if header.picked is None and not header.complete:
        return _Check(False, f"Undecided: the run stopped before any candidate was shown to pass {goal}.")
    if header.picked is None:
        return _Check(False, f"None is good enough: no candidate was shown to pass {goal}.")
    return _Check(True, f"Picked {header.picked}: it passes at least {goal}.")


def _check_pass_rates(results: Results, required: float) -> Iterator[_Check]:
    means = per_case(_fail_ungraded(results).rows).group_by("label").agg(pl.col("share").mean())
    rates: dict[str, float | None] = dict(means.collect().iter_rows())
    goal = _format_exactly(required)
    for model in results.header.models:
        rate, ungraded = rates.get(model.label), _format_ungraded(model)
        if rate is None or model.aggregate.pass_rate is None:
            yield _Check(False, f"{model.label} has no graded answer, so it does not reach {goal}.")
            continue
        is_met = rate >= required - ROUNDING
        # 89.96% must not read as "90%, below 90%".
        shown = _format_exactly(rate) if not is_met and percent(rate) == percent(required) else percent(rate)
        counting = f", counting {ungraded} as failed" if ungraded else ""
        message = f"{model.label} passes {shown}{counting}, {'reaching' if is_met else 'below'} the required {goal}."
        yield _reject_unverified_reuse(_Check(is_met, message), model, model.aggregate.reused)


def _check_required_cases(results: Results) -> Iterator[_Check]:
    cases = (
        results.rows.filter("required")
        .group_by("label", "case_id", maintain_order=True)
        .agg(pl.col("passed").all(), pl.col("reused").sum())
        .collect()
    )
    for model in results.header.models if len(cases) else ():
        own = cases.filter(label=model.label)
        failed_ids, required = own.filter(passed=False)["case_id"].to_list(), counted(len(own), "required case")
        if failed_ids:
            message = f"{model.label} does not pass {len(failed_ids):,} of {required}: {_list_ids(failed_ids)}."
            yield _Check(False, message)
        else:
            check = _Check(True, f"{model.label} passes {len(own):,} of {required}.")
            yield _reject_unverified_reuse(check, model, int(own["reused"].sum()))


def _check_pair(name: str, pair: Pair, worst_pair: Pair, regression: Regression, options: RunOptions) -> _Check:
    model = pair.after.model
    if pair.gap is None:
        return _Check(False, f"{pair.title} cannot be held against {name}: {pair.finding}.")
    if pair.verdict == "worse":
        return _Check(False, f"{pair.title} is worse than {name}: {pair.finding}.")
    if regression.exceeds_limits(options):
        reason = _describe_regression(regression, options)
        return _Check(False, f"{pair.title} regressed from {name}: {reason} In all: {pair.finding}.")
    worst_regression = (
        regression if worst_pair is pair else Regression.from_rows(pair.before.rows, worst_pair.after.rows)
    )
    if worst_pair.verdict == "worse" or worst_regression.exceeds_limits(options):
        return _Check(False, f"{pair.title} may be worse than {name}: {_format_ungraded(model)} could hide it.")
    relation = "undecided against" if pair.verdict == "undecided" else "better than"
    message = f"{pair.title} is {relation} {name}: {pair.finding}."
    if regression.flaky_count:
        message += f" {counted(regression.flaky_count, 'broken case')} passed when asked again."
    return _reject_unverified_reuse(_Check(True, message), model, model.aggregate.reused)


def _describe_regression(regression: Regression, options: RunOptions) -> str:
    limits = []
    if regression.exceeds_max_drop(options.max_drop):
        limits.append(f"a net drop of {regression.drop * 100:.3g} points, over --max-drop {options.max_drop:g}")
    if regression.exceeds_max_broken(options.max_broken):
        limits.append(f"over --max-broken {options.max_broken}")
    broken = f"{counted(len(regression.broken_ids), 'case')} broken ({_list_ids(regression.broken_ids)})"
    evidence = f"Each failed {CONFIRMATION_COUNT} more requests."
    if regression.unconfirmed_count:
        evidence = f"{regression.unconfirmed_count:,} of them could not be asked again to confirm it."
    return f"{broken}, {', and '.join(limits)}. {evidence}"


def _reject_unverified_reuse(check: _Check, model: ModelHeader, reused_count: int | None) -> _Check:
    """Without a digest, nothing shows that the model is still the one that wrote the reused outputs."""
    if check.is_met and reused_count and not model.digest:
        reused = counted(reused_count, "reused output")
        return _Check(False, f"{model.label} has no digest, so a gate cannot rest on its {reused}. Run it again.")
    return check


def _fail_ungraded(results: Results) -> Results:
    outcome = pl.when(UNGRADED).then(pl.lit("failed")).otherwise(pl.col("outcome"))
    return Results(results.header, results.rows.with_columns(outcome=outcome))


def _format_baseline(comparison: Comparison) -> str:
    return f"baseline {comparison.before.short_id}"


def _format_ungraded(model: ModelHeader) -> str:
    count = model.aggregate.errored + model.aggregate.missing
    return counted(count, "errored or missing answer") if count else ""


def _format_exactly(share: float) -> str:
    return f"{share * 100:g}%"


def _list_ids(case_ids: list[str]) -> str:
    listed = ", ".join(one_line(case_id, 40) for case_id in case_ids[:_MAX_LISTED_CASES])
    return listed + ", …" * (len(case_ids) > _MAX_LISTED_CASES)
