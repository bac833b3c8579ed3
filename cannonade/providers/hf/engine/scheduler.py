"""One model's queue: which rows are batched, and which run alone to show its true speed."""

from typing import Any

from cannonade.providers.hf.engine.alone import run_alone
from cannonade.providers.hf.engine.batch import Batch
from cannonade.providers.hf.engine.model import Model
from cannonade.providers.hf.engine.row import Row
from cannonade.providers.hf.engine.slots import slot_bytes_per_token

SECOND_MEASUREMENT_AFTER = 64
"""Answers. Each further measurement comes after four times as many."""


class Scheduler:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._waiting: list[Row] = []
        self._batch: Batch | None = None
        # The trial also pays for torch's first pass, which would otherwise count against the first case.
        self._bytes_per_token = slot_bytes_per_token(model)
        self._settles_ties = self._bytes_per_token is not None
        if self._bytes_per_token is None:
            model.warm_up()
        self.measure_anew()

    @property
    def rows(self) -> list[Row]:
        return self._waiting + (self._batch.rows if self._batch else [])

    @property
    def gathering(self) -> bool:
        """A batch is about to form, so it pays to wait a moment for more rows."""
        return bool(self._waiting and self._bytes_per_token and not self._batch)

    def measure_anew(self) -> None:
        self._answered = self._measure_after = 0
        self._has_first_token_time = False

    def add(self, call: dict[str, Any]) -> None:
        self._waiting.append(Row(call, self._model, settles_ties=self._settles_ties))

    def work(self) -> list[Row]:
        """Do a little, and return the rows that have ended."""
        if not any(row.ended for row in self._waiting):
            if self._waiting and self._bytes_per_token is None:
                self._run_alone(self._waiting[0])
            elif row := self._row_to_measure():
                self._run_alone(row)
            elif self._bytes_per_token:
                self._work_on(self._batch or Batch(self._model, self._bytes_per_token))
        ended = [row for row in self._waiting if row.ended]
        self._waiting = [row for row in self._waiting if row not in ended]
        self._answered += len(ended)
        return ended

    def _row_to_measure(self) -> Row | None:
        if self._answered < self._measure_after:
            return None
        # One token gives no speed, and a form's forced tokens are a judge's and not a case's.
        shortest = 2 if self._has_first_token_time else 1
        fit = (row for row in self._waiting if row.max_tokens >= shortest and not row.form and not row.batched)
        return next(fit, None)

    def _run_alone(self, row: Row) -> None:
        try:
            run_alone(self._model, row)
        except Exception as error:
            row.fail(f"{self._model.name} could not answer: {error}")
        if row.form or row.batched:
            return
        self._has_first_token_time |= row.output_length > 0
        if row.output_length > 1:
            self._measure_after = max(SECOND_MEASUREMENT_AFTER, 4 * self._answered)

    def _work_on(self, batch: Batch) -> None:
        # Reading prompts holds up the whole batch, so it waits until there are several.
        joining = batch.choose(self._waiting) if 4 * len(self._waiting) >= len(batch.rows) else []
        if not batch.rows and len(joining) == 1:
            self._run_alone(joining[0])
            return
        self._waiting = [row for row in self._waiting if row not in joining]
        try:
            if joining:
                batch.admit(joining)
            else:
                batch.step()
        except Exception:
            # Most likely the GPU is full. Alone, each row either works or gets an error of its own.
            self._bytes_per_token = self._batch = None
            self._waiting[:0] = batch.rows
        else:
            self._waiting[:0] = batch.release()
            self._batch = batch if batch.rows else None
