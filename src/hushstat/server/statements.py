"""The most time that one of the mechanism's statements can take, read from its SQL.

A statement is SELECTs inside each other. Each is priced by its own text, for as many rows as can reach it.
The mechanism's SQL holds no text of a user's, so its brackets pair up.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from enum import IntEnum


class Extent(IntEnum):
    """What a table has one row for, at the most."""

    LISTED = 0  # a public list, whose work is part of the price of its upload
    SAMPLED = 1  # each row of the people in a sample
    PERSON = 2
    ROW = 3


CODE = r"\b(?:k\d+|d\d+|x)\b"  # the columns that hold codes

# Nanoseconds of one core for each row that a SELECT reads, and each time that its text holds the pattern.
_PATTERNS = {
    r"FROM hushstat_": 15,
    r"SUM\(": 25,
    r"GROUP BY": 40,
    rf"GROUP BY (?:\w+, )*?(?:person,|{CODE})": 200,  # which may make a group of each row
    r"GROUP BY (?:\w+, )*?(?:d\d+|x)\b": 400,  # each value has a sum for every clipping level
    r"GROUP BY person(?!,)|USING \(person\)": 25,
    r"xor\(": 20,
    r" JOIN ": 60,
    r" OVER \(": 900,
}
_FOR_A_PERSON = {r"GROUP BY person(?!,)": 175, r"USING \(person\)": 65}
_FOR_A_CHARACTER = 0.047  # of arithmetic
FOR_A_CODE = 15  # that is grouped by, joined on or stored
# A binary search among bins is long, but a row passes few of its branches.
_BRANCH, _BRANCH_CHARACTERS, _FOR_A_BRANCH, _FOR_A_HALVING = "CASE WHEN v <= ", 50, 0.1, 12


def priced(text: str, tables: Mapping[str, Extent], sample: str) -> tuple[Counter[Extent], Extent]:
    """Nanoseconds for each row of each extent, and the result's extent. `sample` is what picks a sample."""
    prices: Counter[Extent] = Counter()
    own, read = "", []
    for part, is_inner in _parts(text):
        if is_inner:
            inner, extent = priced(part, tables, sample)
            prices.update(inner)
            read.append(extent)
        else:
            own += part
    read += [tables.get(name, Extent.ROW) for name in re.findall(r"\bhushstat_\d+\b", own)]
    extent, branches = max(read), own.count(_BRANCH)
    keys = " ".join(re.findall(r"GROUP BY [\w, ]+|listed\.k\d+", own))
    each: float = _matched(_PATTERNS, own) + FOR_A_CODE * len(re.findall(CODE, keys))
    each += _FOR_A_CHARACTER * max(len(own) - _BRANCH_CHARACTERS * branches, 0)
    prices[extent] += round(each + _FOR_A_BRANCH * branches + _FOR_A_HALVING * branches.bit_length())
    prices[min(extent, Extent.PERSON)] += _matched(_FOR_A_PERSON, own)
    if sample in own:
        return prices, min(extent, Extent.SAMPLED)
    return prices, min(extent, Extent.PERSON) if re.search(r"GROUP BY person(?!,)", own) else extent


def _matched(prices: Mapping[str, int], text: str) -> int:
    return sum(price * len(re.findall(pattern, text)) for pattern, price in prices.items())


def _parts(text: str) -> Iterator[tuple[str, bool]]:
    """The SELECTs that stand directly in this one, and the text around them."""
    depth = start = 0
    for bracket in re.finditer(r"\(SELECT |[()]", text):
        if depth == 0 and len(bracket[0]) > 1:
            yield text[start : bracket.start()], False
            depth, start = 1, bracket.start() + 1
        elif depth and (depth := depth + (-1 if bracket[0] == ")" else 1)) == 0:
            yield text[start : bracket.start()], True
            start = bracket.end()
    yield text[start:], False
