"""cosine_similarity: gathering the pairs that wait into batches for the embedding process."""

import asyncio
from collections import deque

from cannonade.errors import CannonadeError, EvaluatorError, GradingUnavailableError
from cannonade.evaluators import fields
from cannonade.evaluators.score import EMPTY_OUTPUT, Score
from cannonade.evaluators.workers import Routine, Workers
from cannonade.formats.evaluation import Evaluation

BATCH_CHARACTERS = 200_000
# No time limit: the first call may have to download the model.
COSINES = Routine(
    "cannonade.evaluators.measures.embeddings",
    "cosines",
    process="embeddings",
    limit_seconds=0,
    crash_message="the embedding process crashed",
)


class Similarity:
    def __init__(self, model: str, workers: Workers) -> None:
        self._model = model
        self._workers = workers
        self._waiting: deque[tuple[str, str, asyncio.Future[float]]] = deque()
        self._batcher: asyncio.Task[None] | None = None

    async def measure(self, evaluation: Evaluation, output: str) -> Score:
        expected = fields.reference(evaluation)
        if not output:
            raise EvaluatorError(EMPTY_OUTPUT)
        result: asyncio.Future[float] = asyncio.get_running_loop().create_future()
        self._waiting.append((expected, output, result))
        if self._batcher is None or self._batcher.done():
            self._batcher = asyncio.create_task(self._run_batches())
        cosine = round(await result, 4)
        return Score(min(1.0, max(0.0, cosine)), f"Similarity in meaning is {cosine:g}, by {self._model}")

    async def aclose(self) -> None:
        if self._batcher:
            self._batcher.cancel()
            await asyncio.wait([self._batcher])
        self._fail(len(self._waiting), "grading was stopped")

    async def _run_batches(self) -> None:
        while self._waiting:
            pairs, characters = [], 0
            for expected, output, _ in self._waiting:
                pairs.append((expected, output))
                if (characters := characters + len(expected) + len(output)) > BATCH_CHARACTERS:
                    break
            try:
                cosines = await self._workers.call(COSINES, self._model, pairs)
            except CannonadeError as error:
                self._fail(len(pairs), str(error))
                continue
            for cosine in cosines:
                if not (result := self._waiting.popleft()[2]).done():
                    result.set_result(cosine)

    def _fail(self, count: int, reason: str) -> None:
        for _ in range(count):
            if not (result := self._waiting.popleft()[2]).done():
                result.set_exception(GradingUnavailableError(f"Cosine similarity error: {reason}"))
