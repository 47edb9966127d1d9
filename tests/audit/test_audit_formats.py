"""The audit of formats finds faults that are planted in the readers."""

import pytest

from hushstat.audit.formats import FORMS
from hushstat.sources import frames, json_records, readers
from hushstat.sources.connection import Connection
from hushstat.sources.formats import Format


def trust_statistics(patch):
    view = Connection.view

    def trusting(self, select):
        return view(
            self, select.replace("TRY(c", "(c").replace("can_have_nan = true", "can_have_nan = false")
        )

    patch.setattr(Connection, "view", trusting)


def read_addresses(patch):
    text = frames.cell_text
    patch.setattr(frames, "cell_text", lambda v, mark: str(id(v)) if hasattr(v, "urn") else text(v, mark))


def prefer_one_spelling(patch):
    value = json_records._value
    patch.setattr(json_records, "_value", lambda name, keys, mark: value(name, [max(keys)], mark))


def read_deleted_files(patch):
    patch.setattr(readers, "locate", lambda folder: (Format.PARQUET, sorted(folder.glob("*.parquet"))))


@pytest.mark.parametrize(
    ("bug", "name"),
    [
        (trust_statistics, "Parquet from Arrow"),
        (read_addresses, "Polars with UUIDs"),
        (prefer_one_spelling, "JSON with a respelled key"),
        (read_deleted_files, "Delta Lake with history"),
    ],
)
def test_the_audit_catches(bug, name, monkeypatch):
    bug(monkeypatch)
    (form,) = (form for form in FORMS if form.name == name)
    assert "times the sensitivity" in " ".join(form.replay().faults)
