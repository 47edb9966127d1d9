"""What a receipt says about groups that were chosen privately."""

from collections.abc import Mapping, Sequence
from typing import Any

from hushstat.measure.selecting import Selection
from hushstat.wording import counted


def selection_facts(selection: Selection | None, key_names: Sequence[str]) -> dict[str, Any]:
    if selection is None:
        return {"selection_threshold": None}
    facts: dict[str, Any] = {
        "selection_threshold": selection.threshold,
        "groups_per_person": round(selection.groups_per_person),
    }
    if selection.is_cut:
        facts["groups_cut"] = True
    if selection.is_range_cut:
        facts["range_cut"] = True
    if selection.key_range:
        position, first, last, others = selection.key_range
        facts["key_range"] = {"key": key_names[position], "first": str(first), "last": str(last)}
        facts["key_range"] |= {"threshold": others} if others else {}
    return facts


def lacked_room(facts: Mapping[str, Any]) -> bool:
    return bool(facts.get("groups_cut") or facts.get("range_cut"))


def selection_line(facts: Mapping[str, Any]) -> str:
    needs = f"needs about {facts['selection_threshold']:,} people or more"
    if (spread := facts.get("groups_per_person", 1)) > 1:
        needs += f", since a typical person counts toward {spread:,} groups"
    if facts.get("groups_cut"):
        needs += "; more groups passed than a release has room for, so the smallest are left out"
    if facts.get("range_cut"):
        needs += "; there was no room for a key's whole range"
    if ranged := facts.get("key_range"):
        filled = f"every {ranged['key']} from {ranged['first']} to {ranged['last']}"
        if others := ranged.get("threshold"):
            filled += f", where the other keys have about {others:,} people or more"
        return f"{facts['groups']:,} chosen privately: {filled}; any other group {needs}"
    return f"{facts['groups']:,} chosen privately; a group {needs}"


def selections_line(selections: Sequence[Mapping[str, Any]]) -> str:
    """For tables that were measured together, whose keys were each selected once."""
    each = (
        f"{counted(one['groups'], 'value')} of {one['of']} (each needs about {one['threshold']:,} people)"
        for one in selections
    )
    return f"chosen privately: {'; '.join(each)}"
