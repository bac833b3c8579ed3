"""Identifying the items of an edited JSON list with the items of its base version."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from cannonade.formats.jsontext import fingerprint

type Origins = Mapping[int, Any]
"""By `id()` of an edited item: the item that it started as, or None if it was added."""


def align_items(base: list[Any], edited: list[Any], origins: Origins) -> dict[int, int]:
    """Map indexes of `edited` to indexes of `base`.

    List items have no ids. An ambiguous item stays unmatched, so it counts as a removal and an addition: a concurrent
    edit of it is then a conflict, and is never applied to another item.
    """
    matches = _match_equal_items(base, [origins.get(id(item), item) for item in edited])
    for get_key in (_get_name, _get_texts, _get_gap_and_kind, _get_gap):
        base_matches = {index: index for index in matches.values()}
        base_groups, edited_groups = defaultdict(list), defaultdict(list)
        for index, gap in _find_unmatched_objects(base, base_matches):
            base_groups[get_key(base[index], gap)].append(index)
        for index, gap in _find_unmatched_objects(edited, matches):
            if id(edited[index]) not in origins:
                edited_groups[get_key(edited[index], gap)].append(index)
        for key, indexes in edited_groups.items():
            if key and len(indexes) == len(base_groups[key]) == 1:
                matches[indexes[0]] = base_groups[key][0]
    return matches


def _match_equal_items(base: list[Any], edited: list[Any]) -> dict[int, int]:
    """Match the longest common subsequence first, so that duplicates keep their order, and then moved items."""
    from rapidfuzz.distance import Indel

    base_keys, edited_keys = ([fingerprint(item) for item in items] for items in (base, edited))
    blocks = Indel.opcodes(base_keys, edited_keys).as_matching_blocks()
    matches = {block.b + offset: block.a + offset for block in blocks for offset in range(block.size)}
    unmatched: dict[str, deque[int]] = defaultdict(deque)
    for index in sorted(set(range(len(base))) - set(matches.values())):
        unmatched[base_keys[index]].append(index)
    for index, key in enumerate(edited_keys):
        if index not in matches and unmatched[key]:
            matches[index] = unmatched[key].popleft()
    return matches


def _find_unmatched_objects(items: list[Any], matches: dict[int, int]) -> Iterator[tuple[int, Hashable]]:
    """Yield each index with its gap: the base indexes of the matched items before and after it."""
    previous, pending = None, list[int]()
    for index in range(len(items) + 1):
        if index in matches or index == len(items):
            yield from ((each, (previous, matches.get(index))) for each in pending)
            previous, pending = matches.get(index), []
        elif isinstance(items[index], dict):
            pending.append(index)


def _get_name(item: dict[str, Any], gap: Hashable) -> Hashable:
    """A conversation has one system prompt, so that role is a name."""
    name = "system" if item.get("role") == "system" else item.get("name")
    return fingerprint(name) if name else None


def _get_texts(item: dict[str, Any], gap: Hashable) -> Hashable:
    """The content without the type, flags and numeric settings."""
    texts = {key: value for key, value in item.items() if key != "type" and isinstance(value, str | dict | list)}
    return fingerprint(texts) if any(texts.values()) else None


def _get_gap_and_kind(item: dict[str, Any], gap: Hashable) -> Hashable:
    return gap, fingerprint([item.get("type"), item.get("role")])


def _get_gap(item: dict[str, Any], gap: Hashable) -> Hashable:
    return gap
