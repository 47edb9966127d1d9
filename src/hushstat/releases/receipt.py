"""What a release cost and how it was made, as JSON and in plain words."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

from hushstat.ledger.releases import StoredRelease
from hushstat.releases.charged import charge_entries, cost_lines
from hushstat.releases.chosen_groups import selection_line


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
            ("Release", f"{self['id']}: {self['question']}"),
            ("Protects", self._protected()),
            *cost_lines(self),
            ("Groups", self._groups()),
            *(("Limits", limit) for limit in self._limits()),
            ("Noise", self._noise()),
            *(("Note", note) for note in self["notes"]),
        ]
        return [(heading, text) for heading, text in lines if text]

    def __str__(self) -> str:
        text = "\n".join(f"{heading + ':':<10}{sentence}" for heading, sentence in self.lines())
        return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)

    __repr__ = __str__

    def _protected(self) -> str:
        if "sensitivity" in self:
            return f"anyone who moves these figures by at most {self['sensitivity']:g} in total"
        who = f"each {self['person']}, with all their rows" if self["person"] else "each row, as one person"
        return f"{who}, against being added or removed"

    def _groups(self) -> str:
        if self.get("selection_threshold"):
            return selection_line(self)
        return f"{self['groups']:,}, all public" if self.get("groups", 1) > 1 else ""

    def _limits(self) -> Iterator[str]:
        given = [
            f"{name} clamped to {low:g}..{high:g}" for name, (low, high) in self.get("bounds", {}).items()
        ]
        given += [
            f"{self[f'max_{of}']:,} {of} a person" for of in ("rows", "groups") if self.get(f"max_{of}")
        ]
        given += [f"{total:g} of {name} a person" for name, total in self.get("max_total", {}).items()]
        if given:
            yield f"yours: {'; '.join(given)}"
        for m in self.get("measurements", ()):
            if m["chosen_privately"]:
                about = "" if m["centre"] is None else f", as distances from {m['centre']:.6g}"
                yield (
                    f"chosen privately for {m['of']}{about}: a typical person weighs {m['typical']:g}, "
                    f"and nobody over {m['limit']:g}"
                )

    def _noise(self) -> str:
        def spent(*verbs: str) -> float:
            return float(sum(s["epsilon"] for s in self["steps"] if s["purpose"].startswith(verbs)))

        selection = spent(
            "choosing the",
            "looking for",
            "counting people's",
            "finding the range",
            "finding the ends",
            "checking the range",
        )
        tuning = spent("") - selection - spent("measuring")
        parts = {"choosing groups": selection, "tuning": tuning}
        used = [
            f"{part / self['epsilon']:.0%} on {what}"
            for what, part in parts.items()
            if part > 1e-6 * self["epsilon"]
        ]
        return f"exact discrete {self['noise'].title()}" + (
            f"; of epsilon, {' and '.join(used)}" if used else ""
        )
