"""What a release cost and how it was made, as JSON and in plain words."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

from hushstat.ledger.releases import StoredRelease
from hushstat.releases.charged import charge_entries, cost_lines
from hushstat.releases.chosen_groups import selection_line, selections_line

REHEARSAL = (
    "REHEARSAL: NOT FOR PUBLICATION. No budget was charged for these figures, so they are not private "
    "and are for the data's owner alone."
)


class Receipt(Mapping[str, Any]):
    """Read it as a dictionary, or print it."""

    def __init__(self, entries: Mapping[str, Any]) -> None:
        self._entries = dict(entries)

    @classmethod
    def of(cls, stored: StoredRelease, facts: Mapping[str, Any]) -> "Receipt":
        return cls(charge_entries(stored, facts) | dict(facts))

    def __getitem__(self, name: str) -> Any:
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def to_json(self) -> dict[str, Any]:
        return copy.deepcopy(self._entries)

    def lines(self) -> list[tuple[str, str]]:
        """Headings with their sentences."""
        lines = [
            *([("Warning", REHEARSAL)] if "rehearsal" in self else self._charge()),
            ("Filter", self.get("filter") and f"only the rows where {self['filter']}"),
            ("Weights", self.get("weight") and f"each row counts as many rows as its {self['weight']} says"),
            ("Groups", self._groups()),
            ("Limits", self._limits()),
            *(("Measured", f"{one['of']}: {one['words']}") for one in self.get("measurements", ())),
            ("Noise", self._noise()),
            ("Estimate", self._estimator()),
            *(("Note", note) for note in self.get("notes", ())),
            *(("Advice", advice) for advice in self.get("advice", ())),
        ]
        return [(heading, text) for heading, text in lines if text]

    def __str__(self) -> str:
        text = "\n".join(f"{heading + ':':<10}{sentence}" for heading, sentence in self.lines())
        return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)

    __repr__ = __str__

    def _charge(self) -> list[tuple[str, str]]:
        ids = [str(one["id"]) for one in self.get("periods", [self])]
        numbers = ", ".join(ids if len(ids) <= 4 else [*ids[:2], "...", ids[-1]])
        return [
            ("Release", f"{numbers}: {self['question']}"),
            ("Protects", self._protected()),
            *cost_lines(self),
        ]

    def _protected(self) -> str:
        if "sensitivity" in self:
            return f"anyone who moves these figures by at most {self['sensitivity']:g} in total"
        who = f"each {self['person']}, with all their rows" if self["person"] else "each row, as one person"
        return f"{who}, against being added or removed"

    def _groups(self) -> str:
        if self.get("selections"):
            return selections_line(self["selections"])
        if self.get("selection_threshold"):
            return selection_line(self)
        return f"{self['groups']:,}, all public" if self.get("groups", 1) > 1 else ""

    def _limits(self) -> str:
        given = [
            f"{name} clamped to {low:g}..{high:g}" for name, (low, high) in self.get("bounds", {}).items()
        ]
        given += [
            f"{self[f'max_{of}']:,} {of} a person" for of in ("rows", "groups") if self.get(f"max_{of}")
        ]
        given += [f"{total:g} of {name} a person" for name, total in self.get("max_total", {}).items()]
        return f"yours: {'; '.join(given)}" if given else ""

    def _noise(self) -> str:
        if "noise" not in self:
            return ""
        used = []
        for stage, words in (("selection", "choosing groups"), ("tuning", "tuning")):
            if (
                part := sum(step["epsilon"] for step in self["steps"] if step["stage"] == stage)
                / self["epsilon"]
            ):
                used.append(f"{f'{part:.0%}' if part >= 0.005 else 'under 1%'} on {words}")
        return f"exact discrete {self['noise'].title()}" + (
            f"; of epsilon, {' and '.join(used)}" if used else ""
        )

    def _estimator(self) -> str:
        if "estimator" not in self:
            return ""
        how = {
            "direct": "each figure from its own group's measurements alone",
            "shrinkage": "what a group's noise hides is estimated from other groups (empirical Bayes)",
        }
        return f"{how[self['estimator']]}; each {self['confidence'] * 100:g}% interval is for its own group"
