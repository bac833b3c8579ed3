"""Rows that are answered together, one token each per step."""

from cannonade.providers.hf.engine.model import Model
from cannonade.providers.hf.engine.row import Row
from cannonade.providers.hf.engine.slots import GROWTH_TOKENS, Slots
from cannonade.suspension import get_active_seconds

PASS_TOKENS = 512
"""The most prompt tokens in one pass. This bounds its memory, and the wait for a timeout or a cancellation."""
PASS_OVERHEAD_TOKENS = 32
"""Roughly what an extra pass costs."""


class Batch:
    def __init__(self, model: Model, bytes_per_token: int) -> None:
        self.rows: list[Row] = []
        """In the order of their slots."""
        self._cached: dict[Row, int] = {}
        self._slots = Slots(model)
        self._budget_tokens = model.cache_budget_bytes() // bytes_per_token

    def choose(self, waiting: list[Row]) -> list[Row]:
        """Those that can join. Every slot is as long as the longest, so very unequal rows are kept apart."""
        chosen: list[Row] = []
        for row in waiting:
            rows = [*self.rows, *chosen, row]
            lengths = [len(each.tokens) for each in rows]
            alike = max(lengths) <= 2 * min(lengths) + PASS_TOKENS
            if len(rows) == 1 or (alike and self._fits(len(rows), max(lengths) + GROWTH_TOKENS)):
                chosen.append(row)
        return chosen

    def admit(self, rows: list[Row]) -> None:
        """Read their prompts, and give each its first token."""
        first = len(self.rows)
        self.rows += sorted(rows, key=lambda row: len(row.tokens))
        self._cached |= dict.fromkeys(rows, 0)
        self._reserve()
        for slot in range(first, len(self.rows)):
            self.rows[slot].batched = True
            # The rows from `first` to here are gathered for one pass, and have not been read yet.
            known = self._best_prefix(slot, range(first))[0]
            soon_known = self._best_prefix(slot, range(first, slot))[0]
            fits = self._share_a_pass(self.rows[first:slot], len(self.rows[slot].tokens) - known)
            if soon_known >= known + PASS_OVERHEAD_TOKENS or not fits:
                self._read(first, slot)
                first = slot
            self._copy_prefix(slot, range(first))
        self._read(first, len(self.rows))

    def step(self) -> None:
        self._reserve()
        self._read(0, len(self.rows))

    def release(self) -> list[Row]:
        """Take out the rows that have ended, and unfinished ones if the answers have outgrown the memory."""
        leaving = [row for row in self.rows if row.ended]
        staying = [row for row in self.rows if not row.ended]
        while len(staying) > 1 and not self._fits(len(staying), max(len(row.tokens) for row in staying)):
            leaving.append(staying.pop())
        for slot in sorted(map(self.rows.index, leaving), reverse=True):
            del self._cached[self.rows[slot]]
            last = self.rows.pop()
            if slot < len(self.rows):
                self.rows[slot] = last
                self._slots.copy(len(self.rows), slot, self._cached[last])
        return leaving

    def _fits(self, count: int, length: int) -> bool:
        return count * (length + GROWTH_TOKENS) <= self._budget_tokens

    def _reserve(self) -> None:
        self._slots.reserve(len(self.rows), max(len(row.tokens) for row in self.rows))

    def _unread(self, row: Row) -> int:
        return len(row.tokens) - self._cached[row]

    def _share_a_pass(self, gathered: list[Row], unread: int) -> bool:
        counts = [*map(self._unread, gathered), unread]
        padded = len(counts) * max(counts)
        return padded <= min(PASS_TOKENS, 1.25 * sum(counts) + PASS_OVERHEAD_TOKENS)

    def _best_prefix(self, slot: int, sources: range) -> tuple[int, int]:
        """The longest prefix that the row has in common with one of `sources`, and that one's slot."""
        tokens = self.rows[slot].tokens[:-1]  # The last token is always read, for its logits.
        shared = (
            (_common_length(tokens, self.rows[source].tokens[:-1]), source)
            for source in sources
            if not (self.rows[source].ended and self._unread(self.rows[source]) > 1)  # Stopped in mid-prompt.
        )
        return max(shared, default=(0, 0))

    def _copy_prefix(self, slot: int, sources: range) -> None:
        length, source = self._best_prefix(slot, sources)
        if length:
            self._slots.copy(source, slot, length)
            self._cached[self.rows[slot]] = length

    def _read(self, first: int, last: int) -> None:
        """Run the unread tokens of these slots, and add a token to each row."""
        rows = self.rows[first:last]
        while not all(row.ended for row in rows):
            start = get_active_seconds()
            span = min(max(map(self._unread, rows)), PASS_TOKENS)
            counts = [min(self._unread(row), span) for row in rows]
            ends = [self._cached[row] + count for row, count in zip(rows, counts, strict=True)]
            logits = self._slots.read(first, [row.tokens for row in rows], ends, span)
            self._cached.update(zip(rows, ends, strict=True))
            finished = not any(map(self._unread, rows))
            for row, row_logits in zip(rows, logits, strict=True):
                if finished and not row.ended:
                    start += row.advance(row_logits)
            seconds_per_token = (get_active_seconds() - start) / sum(counts)
            for row, count in zip(rows, counts, strict=True):
                row.charge(seconds_per_token * count)
            if finished:
                return


def _common_length(one: list[int], other: list[int]) -> int:
    differences = (at for at, (left, right) in enumerate(zip(one, other, strict=False)) if left != right)
    return next(differences, min(len(one), len(other)))
