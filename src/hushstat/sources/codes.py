"""Labelled codes in Stata and SPSS files. pandas, R and Stata's encode number the values that a file happens
to hold, so the same code may mean something else in the next file."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from hushstat.cell_text import cell_text
from hushstat.errors import InputError
from hushstat.sources.header import loose_key

_Labels = set[tuple[object, str]]  # a column's codes, each with its label


class Codes:
    """Those of the files read so far."""

    def __init__(self) -> None:
        self._are_mostly_coded: set[bool] = set()  # a file's ids
        self._plain_ids: set[str | None] = set()
        self._ids_as_labels: set[str] = set()
        self._labels = defaultdict[str, _Labels](set)
        self._as_text: set[str] = set()

    @property
    def are_ids(self) -> bool:
        return True in self._are_mostly_coded

    def add(
        self, name: str, values: Collection[object], labels: Mapping[object, str], file: str, *, is_id: bool
    ) -> None:
        key, own = loose_key(name), set(labels.items())
        if _are_renumbered(self._labels[key], own, are_ids=is_id):
            raise InputError(
                f"In {file}, the codes of column {name!r} have other labels than in an earlier file. Give "
                "all files the same codes and labels, or save the labels as text."
            )
        self._labels[key] |= own
        if any(isinstance(value, str) and value for value in values):
            self._as_text.add(key)
        if key in self._as_text and any(not isinstance(code, str) for code, _ in self._labels[key]):
            raise InputError(
                f"Column {name!r} is text in one file and labelled codes in another, one of them {file}. "
                "Save it as text in all."
            )
        if is_id and (ids := set(values) - {None}):
            self._add_ids(name, ids, labels, file)

    def _add_ids(self, name: str, ids: set[object], labels: Mapping[object, str], file: str) -> None:
        numbered = {code for code in labels if not isinstance(code, str)}
        self._are_mostly_coded.add(2 * len(ids & numbered) > len(ids))
        self._plain_ids.update(map(cell_text, ids - labels.keys()))
        self._ids_as_labels.update(labels[code].strip() for code in ids & labels.keys())
        if len(self._are_mostly_coded) > 1 or self._plain_ids & self._ids_as_labels:
            raise InputError(
                f"In {file} or an earlier file, some ids in column {name!r} are labelled codes and others "
                "are not, so one person could have two. Save the ids themselves, without labels."
            )


def _are_renumbered(earlier: _Labels, own: _Labels, *, are_ids: bool) -> bool:
    """A label that has moved shows it. One that is reworded is usual, but for an id may be another person."""
    moved = ({text for _, text in earlier} & {text for _, text in own}) - {text for _, text in earlier & own}
    reworded = {code for code, _ in earlier} & {code for code, _ in own - earlier}
    return bool(moved or (are_ids and reworded))
