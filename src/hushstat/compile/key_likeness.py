"""Text keys that stand for one thing but are spelled differently, and so would not match."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

from hushstat.cell_text import UNSEEN_MARK
from hushstat.query.lookalikes import LIKE_A_DATE
from hushstat.sources.table import shown

_UNSEEN = re.compile(UNSEEN_MARK)
_MOMENT = re.compile(
    r"(?P<day>\d{4}-\d\d-\d\d)[ t](?P<time>\d\d:\d\d)(?::(?P<seconds>\d\d)(?:\.0+)?)?(?:z|\+00(?::?00)?)?"
)
_NUMBER = re.compile(r"0*(?P<whole>[0-9]+)(?:[.](?P<decimals>[0-9]*?)0*|,0)?")
_DATE = re.compile(LIKE_A_DATE)


def _likeness(key: str) -> str:
    """Without what programs and keyboards change: case, accents' encoding, spaces and padding zeros."""
    plain = " ".join(_UNSEEN.sub("", unicodedata.normalize("NFKC", key)).casefold().split())
    if moment := _MOMENT.fullmatch(plain):
        plain = f"{moment['day']} {moment['time']}:{moment['seconds'] or '00'}".removesuffix(" 00:00:00")
    if _DATE.fullmatch(plain):
        return re.sub("(?<![0-9])0(?=[0-9])", "", plain)
    if len(plain) < 100 and (number := _NUMBER.fullmatch(plain)):
        return f"{number['whole']}.{number['decimals'] or ''}"
    return plain


def as_seen(text: str) -> str:
    return unicodedata.normalize("NFC", _UNSEEN.sub("", text))


def told_apart(one: str, other: str) -> tuple[str, str]:
    """In quotes, and with their codes if they would look the same."""
    if as_seen(one) == as_seen(other):
        return ascii(one), ascii(other)
    return f"'{shown(one)}'", f"'{shown(other)}'"


def respelled(keys: Collection[str], others: Collection[str]) -> dict[str, str]:
    """For each key that the `others` have only in another spelling: that one, or an example of its form."""
    if not (unmatched := set(keys).difference(others)):
        return {}
    spellings = {other: _likeness(other) for other in others}
    # Where the others have two such keys, they tell them apart, and this may well be a third.
    times = Counter(spellings.values())
    alone = {plain: other for other, plain in spellings.items() if times[plain] == 1}
    likenesses = {key: _likeness(key) for key in unmatched}
    if found := {key: alone[plain] for key, plain in likenesses.items() if plain in alone}:
        return found
    # 31/01/2024 beside 2024-01-31. Which date each stands for need not be known to see that none can match.
    ours, theirs = _dates(likenesses), _dates(spellings)
    if len(unmatched) == len(keys) and ours and theirs and ours.keys().isdisjoint(theirs):
        return {min(ours.values()): min(theirs.values())}
    return {}


def _dates(likenesses: dict[str, str]) -> dict[str, str]:
    """One key of each form that dates have among these."""
    dates = ((key, plain) for key, plain in sorted(likenesses.items()) if _DATE.fullmatch(plain))
    return {re.sub("[0-9]{1,2}", "9", re.sub("[a-z]+", "a", plain)): key for key, plain in dates}
