"""The Prefect tasks: one stage for one model each. A retry carries on from the journal."""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Any

from prefect import Task, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Cancelled

from cannonade.errors import ProviderError, ProviderUnavailableError
from cannonade.formats.provider import ModelSpec
from cannonade.tasks import asking, grading, lifecycle
from cannonade.tasks.picking import Trial
from cannonade.tasks.session import Session, StoppedError

_HOUR = 3600


class ModelWork:
    """A task's one argument. It is a plain class because Prefect walks through any container or dataclass."""

    def __init__(
        self, session: Session, model: ModelSpec, trial: Trial | None = None, *, as_judge: bool = False
    ) -> None:
        self.session = session
        self.model = model
        self.trial = trial
        self.as_judge = as_judge
        self.asking_ended = asyncio.Event()
        self.problem: str | None = None
        """Why the last attempt at a stage failed, in full."""
        self.failure: str | None = None
        """Why the model was given up, after all retries."""


class StageError(Exception):
    """What Prefect is told. A server's own message may quote a prompt, and Prefect's server may be someone else's."""


class PassingStageError(StageError):
    """Worth another try."""


def _is_passing(_task: object, _run: object, state: State[Any]) -> bool:
    return isinstance(state.data, PassingStageError) or PassingStageError.__name__ in (state.message or "")


def _stage(
    name: str, *, retry_delays: list[float], timeout_seconds: int
) -> Callable[[Callable[[ModelWork], Any]], Task[..., Any]]:
    return task(
        name=name,
        task_run_name=name + " {work.model.label}",
        retries=len(retry_delays),
        retry_delay_seconds=retry_delays,
        retry_condition_fn=_is_passing,
        timeout_seconds=timeout_seconds,
        cache_policy=NO_CACHE,  # Asking again is the point of a recurring run.
        persist_result=False,
    )


async def _carry_out(work: ModelWork, stage: Coroutine[Any, Any, None], *, stoppable: bool = True) -> State[Any] | None:
    try:
        await (work.session.unless_stopped(stage) if stoppable else stage)
    except StoppedError:
        return Cancelled(message="The run was stopped.")
    except Exception as raised:
        error = raised.exceptions[0] if isinstance(raised, ExceptionGroup) else raised
        work.problem = str(error)
        if not isinstance(error, ProviderError):  # A full disk, or a bug: no other model would fare better.
            work.session.stop(error)
        kind = PassingStageError if isinstance(error, ProviderUnavailableError) else StageError
        short_id = work.session.plan.run_id[:8]
        raise kind(f"{type(error).__name__}. The reason: cannonade runs show {short_id}") from None
    return None


@_stage("download-model", retry_delays=[1, 5], timeout_seconds=12 * _HOUR)
async def download_model(work: ModelWork) -> State[Any] | None:
    """Fetch the model unless it is there."""

    async def stage() -> None:
        await lifecycle.download(work.session, work.model)
        get_run_logger().info("Downloaded." if work.session.state(work.model).downloaded else "Nothing to download.")

    return await _carry_out(work, stage())


@_stage("unload-others", retry_delays=[1], timeout_seconds=300)
async def unload_others(work: ModelWork) -> State[Any] | None:
    """Free the server's memory for this model."""

    async def stage() -> None:
        get_run_logger().info("Unloaded %d other models.", await lifecycle.unload_others(work.session, work.model))

    return await _carry_out(work, stage())


@_stage("generate", retry_delays=[1, 5], timeout_seconds=14 * 24 * _HOUR)
async def generate(work: ModelWork) -> State[Any] | None:
    """Load the model, and ask it every case that has no answer yet."""

    async def stage() -> None:
        await asking.ask_all(work.session, work.model, work.trial)
        slots = work.session.slots(work.model)
        get_run_logger().info("%d of %d answered.", sum(map(work.session.ledger.has_answer, slots)), len(slots))

    return await _carry_out(work, stage())


@_stage("evaluate", retry_delays=[1, 5], timeout_seconds=14 * 24 * _HOUR)
async def evaluate(work: ModelWork) -> State[Any] | None:
    """Grade answers while `generate` is still asking, or, as the judge, all that were left for it."""
    session = work.session

    async def stage() -> None:
        if work.as_judge and session.plan.judge:
            await lifecycle.load(session, work.model, session.plan.judge.sampling)
            await grading.judge_answers(session)
        else:
            await grading.grade_answers(session, work.model, work.asking_ended)
        counts = Counter(map(session.ledger.outcome, session.slots(None if work.as_judge else work.model)))
        get_run_logger().info(
            "%d passed, %d failed, %d errored.", counts["passed"], counts["failed"], counts["errored"]
        )

    return await _carry_out(work, stage())


@_stage("cleanup", retry_delays=[0.5], timeout_seconds=60)
async def cleanup(work: ModelWork) -> State[Any] | None:
    """Unload and delete, as asked. It runs on every path, so it does not stop with the run."""
    session = work.session

    async def stage() -> None:
        if work.as_judge or work.model != session.judge:  # The judge is still needed, and cleans up after itself.
            await lifecycle.clean_up(session, work.model)

    return await _carry_out(work, stage(), stoppable=False)
