"""Three-way merge of JSON values: `mine` and `theirs` are concurrent edits of `base`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from cannonade.dashboard.editing.alignment import Origins, align_items
from cannonade.dashboard.editing.documents import Document
from cannonade.formats.jsontext import fingerprint

ABSENT: Any = object()
"""The value of a missing key or a removed list item."""

type FieldPath = tuple[str | int, ...]

# These hold one value even where it is a JSON object or list. A blend of two is a value that nobody wrote.
_ATOMIC_KEYS = ("expected", "extract", "data")
# The other keys of a group are meaningful only with the value of its first key.
_KEY_GROUPS = (("providerInstanceId", "modelId"), ("promptId", "version"))


@dataclass(frozen=True)
class Conflict:
    path: FieldPath
    """List indexes refer to the base version."""
    mine: Any
    theirs: Any
    is_order: bool = False


def is_same_json(first: Any, second: Any) -> bool:
    """Unlike `==`, this distinguishes true from 1."""
    if first is ABSENT or second is ABSENT:
        return first is second
    return fingerprint(first) == fingerprint(second)


@dataclass(frozen=True)
class Merger:
    prefers_mine: Callable[[Conflict], bool]
    """Called once for each conflict."""
    origins: Origins
    """Of the list items in `mine`, where the form has tracked them."""

    def merge_values(self, base: Any, mine: Any, theirs: Any, path: FieldPath = (), *, is_atomic: bool = False) -> Any:
        if is_same_json(mine, base) or is_same_json(mine, theirs):
            return theirs
        if is_same_json(theirs, base):
            return mine
        # An emptied optional field is omitted, so a missing object or list is merged as an empty one.
        is_removed = ABSENT in (mine, theirs)
        is_field = bool(path) and isinstance(path[-1], str)
        kinds = {type(each) for each in (base, mine, theirs) if each is not ABSENT and each is not None}
        if is_atomic or kinds not in ({dict}, {list}) or (is_removed and not is_field):
            return mine if self.prefers_mine(Conflict(path, mine, theirs)) else theirs
        (kind,) = kinds
        merge = self._merge_objects if kind is dict else self._merge_lists
        base, mine, theirs = (each if isinstance(each, kind) else kind() for each in (base, mine, theirs))
        result = merge(base, mine, theirs, path)
        return ABSENT if is_removed and not result else result

    def _merge_objects(self, base: Document, mine: Document, theirs: Document, path: FieldPath) -> Any:
        versions = (base, mine, theirs)
        if _get_variant(mine) != _get_variant(theirs):
            return self.merge_values(*versions, path, is_atomic=True)
        values: Document = {}
        for group in _KEY_GROUPS:
            if mine.get(group[0]) != theirs.get(group[0]):
                base_part, my_part, their_part = ({key: each[key] for key in group if key in each} for each in versions)
                part = self.merge_values(base_part, my_part, their_part, path, is_atomic=True)
                values |= dict.fromkeys(group, ABSENT) | part
        for key in theirs | mine:
            if key not in values:
                base_value, my_value, their_value = (each.get(key, ABSENT) for each in versions)
                is_atomic = key in _ATOMIC_KEYS
                values[key] = self.merge_values(base_value, my_value, their_value, (*path, key), is_atomic=is_atomic)
        return {key: values[key] for key in theirs | mine if values[key] is not ABSENT}

    def _merge_lists(self, base: list[Any], mine: list[Any], theirs: list[Any], path: FieldPath) -> Any:
        base_items: dict[Hashable, Any] = dict(enumerate(base))
        my_items, their_items = _identify_items(base, mine, self.origins), _identify_items(base, theirs, {})
        removed_by_both = base_items.keys() - my_items.keys() - their_items.keys()
        added_by_one = (my_items.keys() ^ their_items.keys()) - base_items.keys()
        if removed_by_both and added_by_one:  # An addition may be a rewrite of the removed item.
            return self.merge_values(base, mine, theirs, path, is_atomic=True)
        values = {}
        for index, key in enumerate(base_items | my_items | their_items):
            base_item, my_item, their_item = (each.get(key, ABSENT) for each in (base_items, my_items, their_items))
            values[key] = self.merge_values(base_item, my_item, their_item, (*path, index))
        my_keys, their_keys = ([key for key in each if values[key] is not ABSENT] for each in (my_items, their_items))

        shared = base_items.keys() & my_items.keys() & their_items.keys()
        base_order, my_order, their_order = (
            [key for key in each if key in shared] for each in (base_items, my_items, their_items)
        )
        uses_my_order = my_order not in (base_order, their_order)
        if uses_my_order and their_order != base_order:
            my_list, their_list = ([values[key] for key in order] for order in (my_order, their_order))
            uses_my_order = self.prefers_mine(Conflict(path, my_list, their_list, is_order=True))
        keys = _interleave_keys(my_keys, their_keys) if uses_my_order else _interleave_keys(their_keys, my_keys)
        return [values[key] for key in keys]


def _get_variant(document: Document) -> tuple[Any, ...]:
    """What decides the meaning of the other fields of an evaluation, a message or a case's input."""
    return document.get("type"), document.get("role"), bool(document.get("messages"))


def _identify_items(base: list[Any], edited: list[Any], origins: Origins) -> dict[Hashable, Any]:
    """Key each item by its base index or, if it was added, by a key that the same addition has on the other side."""
    matches = align_items(base, edited, origins)
    counts: Counter[str] = Counter()
    items: dict[Hashable, Any] = {}
    for index, item in enumerate(edited):
        if index in matches:
            items[matches[index]] = item
        else:
            identity = "system" if isinstance(item, dict) and item.get("role") == "system" else fingerprint(item)
            counts[identity] += 1
            items[identity, counts[identity]] = item
    return items


def _interleave_keys(primary: list[Hashable], secondary: list[Hashable]) -> list[Hashable]:
    """Keep the order of `primary`. Insert each other key before its successor in `secondary`, or at the same end."""
    known = set(primary)
    leading: list[Hashable] | None = None
    pending: list[Hashable] = []
    predecessors: dict[Hashable, list[Hashable]] = defaultdict(list)
    for key in secondary:
        if key not in known:
            pending.append(key)
        elif leading is None:
            leading, pending = pending, []
        else:
            predecessors[key], pending = pending, []
    return [*(leading or []), *(each for key in primary for each in (*predecessors[key], key)), *pending]
