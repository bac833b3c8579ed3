import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cannonade.dashboard.editing.merge import ABSENT, Conflict, Merger


def merge(base, mine, theirs, prefers_mine=True, origins=None):
    conflicts = []

    def record_conflict(conflict):
        conflicts.append(conflict)
        return prefers_mine

    return Merger(record_conflict, origins or {}).merge_values(base, mine, theirs), conflicts


def make_evaluation(expected, **fields):
    return {"type": "contains", "expected": expected} | fields


A, B, C = map(make_evaluation, "ABC")
NEGATED_A = A | {"negate": True}
USER, SYSTEM = {"role": "user", "content": "Hi"}, {"role": "system", "content": "Be brief."}


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "expected"),
    [
        ([A], [C], [A, B], [C, B]),
        ([A, B], [NEGATED_A, B], [B, A], [B, NEGATED_A]),
        ([A, B], [A, C], [B, B | {"expected": "D"}], [C, B | {"expected": "D"}]),
        ([A, B], [A, B, C], [B, A], [B, A, C]),
        ([A, B], [B], [A], []),
        ([A], [NEGATED_A], [C], [C | {"negate": True}]),
        ([A, A], [A, NEGATED_A], [C, A], [C, NEGATED_A]),
        ([A], [A, B], [A, B], [A, B]),
        ([USER], [SYSTEM, USER], [USER | {"content": "Hello"}], [SYSTEM, USER | {"content": "Hello"}]),
        ({}, {"tags": ["a"]}, {"tags": ["b"]}, {"tags": ["b", "a"]}),
        ({"tags": ["a"]}, {}, {"tags": ["a", "b"]}, {"tags": ["b"]}),
        ({}, {"runConfig": {"seed": 1}}, {"runConfig": {"topK": 2}}, {"runConfig": {"seed": 1, "topK": 2}}),
    ],
)
def test_independent_edits_are_combined(base, mine, theirs, expected):
    assert merge(base, mine, theirs) == (expected, [])


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "expected"),
    [
        ([A], [B], [C], Conflict((0, "expected"), "B", "C")),
        ([A, B], [NEGATED_A, B], [B, C], Conflict((0,), NEGATED_A, ABSENT)),
        ([A, B], [B], [NEGATED_A, B], Conflict((0,), ABSENT, NEGATED_A)),
        ([A], [NEGATED_A], [B, C], Conflict((0,), NEGATED_A, ABSENT)),
        ([A], [B], [A | {"type": "regex"}], Conflict((0,), B, A | {"type": "regex"})),
        ([A, B, C], [B, A, C], [A, C, B], Conflict((), [B, A, C], [A, C, B], is_order=True)),
        (["a"], ["b"], ["c"], Conflict((), ["b"], ["c"])),
        ({"description": "a"}, {}, {"description": "b"}, Conflict(("description",), ABSENT, "b")),
        ({"expected": 1}, {"expected": True}, {"expected": 2}, Conflict(("expected",), True, 2)),
        ({"expected": []}, {"expected": [1]}, {"expected": [2]}, Conflict(("expected",), [1], [2])),
        (
            [USER],
            [SYSTEM, USER],
            [SYSTEM | {"content": "Be kind."}, USER],
            Conflict((1, "content"), "Be brief.", "Be kind."),
        ),
        (
            {"promptId": "p", "version": 1},
            {"promptId": "q", "version": 1},
            {"promptId": "p", "version": 2},
            Conflict((), {"promptId": "q", "version": 1}, {"promptId": "p", "version": 2}),
        ),
        (
            {"prompt": "Hi"},
            {"prompt": "Hello"},
            {"messages": [SYSTEM, USER]},
            Conflict((), {"prompt": "Hello"}, {"messages": [SYSTEM, USER]}),
        ),
    ],
)
def test_overlapping_edits_are_a_conflict(base, mine, theirs, expected):
    assert merge(base, mine, theirs)[1] == [expected]


def test_row_replaced_in_the_form_does_not_receive_the_edits_of_the_removed_row():
    result, conflicts = merge([A], [C], [NEGATED_A], prefers_mine=False, origins={id(C): None})
    assert (result, conflicts) == ([NEGATED_A, C], [Conflict((0,), ABSENT, NEGATED_A)])


json_values = st.recursive(
    st.sampled_from([None, True, 1, "a", "b", "system"]),
    lambda children: (
        st.lists(children, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "type", "role", "name", "promptId", "version"]), children, max_size=3)
    ),
    max_leaves=6,
)


@given(json_values, json_values, json_values)
def test_merge_of_any_json_keeps_one_sided_edits_and_does_not_mutate_its_inputs(base, mine, theirs):
    inputs = copy.deepcopy([base, mine, theirs])
    assert merge(base, mine, base) == merge(base, base, mine) == merge(base, mine, mine) == (mine, [])
    for prefers_mine in (True, False):
        assert repr(ABSENT) not in repr(merge({"a": base}, {"a": mine}, {"a": theirs}, prefers_mine)[0])
    assert [base, mine, theirs] == inputs


@st.composite
def edit_lists(draw, base, side):
    """Remove, edit, reorder and add items. Each value that is written names its side and the item's base index."""
    items, origins = [], {}
    for index, original in enumerate(base):
        if action := draw(st.sampled_from(["keep", "keep", "threshold", "tolerance", None])):
            items.append(original | ({} if action == "keep" else {action: get_edit_value(side, index)}))
            origins[id(items[-1])] = original
    if draw(st.booleans()):
        items = draw(st.permutations(items))
    for number in range(draw(st.integers(0, 2))):
        added = {"type": f"added by {side} {number}", "expected": f"{side} {number}"}
        # An addition that takes the exact position of a removal is, in a file, indistinguishable from an edit.
        if side == "mine" or len(origins) >= len(base):
            items.insert(draw(st.integers(0, len(items))), added)
            origins[id(added)] = None
    return items, origins


def get_edit_value(side, index):
    return index + (100 if side == "mine" else 200)


@settings(max_examples=300)
@given(st.data(), st.integers(0, 5), st.booleans())
def test_every_list_edit_reaches_its_own_item_or_is_reported(data, item_count, prefers_mine):
    base = [make_evaluation(f"item {index}") for index in range(item_count)]
    mine, origins = data.draw(edit_lists(base, "mine"))
    theirs, _ = data.draw(edit_lists(base, "theirs"))
    result, conflicts = merge(base, mine, theirs, prefers_mine, origins)
    if any(not conflict.path and not conflict.is_order for conflict in conflicts):
        assert len(conflicts) == 1 and result == (mine if prefers_mine else theirs)
        return

    my_items, their_items = ({item["expected"]: item for item in items} for items in (mine, theirs))
    expected_items = {name: item for name, item in (my_items | their_items).items() if not name.startswith("item")}
    expected_paths = set()
    for index, original in enumerate(base):
        name = original["expected"]
        my_item, their_item = my_items.get(name), their_items.get(name)
        preferred, other = (my_item, their_item) if prefers_mine else (their_item, my_item)
        if my_item and their_item:
            expected_items[name] = other | preferred
            expected_paths |= {(index, key) for key in my_item.keys() & their_item.keys() - original.keys()}
        elif (my_item or their_item or original) != original:
            expected_paths.add((index,))
            expected_items |= {name: preferred} if preferred else {}
    assert {conflict.path for conflict in conflicts if not conflict.is_order} == expected_paths
    assert len(result) == len(expected_items) and {item["expected"]: item for item in result} == expected_items

    base_order, my_order, their_order, result_order = (
        [item["expected"] for item in items if item["expected"] in my_items.keys() & their_items.keys()]
        for items in (base, mine, theirs, result)
    )
    changed_orders = [order for order in (my_order, their_order) if order != base_order] or [base_order]
    assert any(conflict.is_order for conflict in conflicts) == (changed_orders[0] != changed_orders[-1])
    assert result_order == changed_orders[0 if prefers_mine else -1]
