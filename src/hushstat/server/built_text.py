"""Text that a query builds must not crowd a hash table, where each row would be compared with thousands.

DuckDB hashes text eight bytes at a time, and texts that differ only in each eighth byte have 256 hashes among
them. A query can put each piece of a text on such a byte, so text that is hashed may have only few pieces.
"""

import math
from collections.abc import Callable, Iterable, Mapping

from hushstat.compile.terms import Node, Term, in_order
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.server.prices import Size

# Bits by which one byte of a piece can vary. At the most, about 64 texts share a hash.
_ANY_PIECE, _DATE_PART, _MOST = 7.0, 3.5, 14.0


def require_few_pieces(
    hashed: Iterable[Node], definitions: Mapping[str, Term], size_of: Callable[[Node], Size]
) -> None:
    """`hashed` is all that is grouped by, joined on or counted as distinct."""
    found: dict[Node, float] = {}

    def is_date_part(node: Node) -> bool:
        if node.operation == "column" and node.value in definitions:
            return is_date_part(definitions[str(node.value)].node)
        is_passed_on = node.operation in ("CAST", "FLOOR")
        return is_date_part(node.operands[0]) if is_passed_on else node.operation == "EXTRACT"

    def own_bits(node: Node) -> float:
        operation, operands = node.operation, node.operands
        if operation == "constant" or not any(size_of(node)):
            return 0
        if operation == "column":
            return bits(definitions[str(node.value)].node) if node.value in definitions else _ANY_PIECE
        if operation == "||":
            return sum(found[operand] for operand in operands)
        if operation == "REPLACE" and size_of(operands[2]).fixed > size_of(operands[1]).fixed:
            return math.inf  # it can make a piece of every character
        if operation == f"{Kind.INTEGER} as {Kind.TEXT}" and is_date_part(operands[0]):
            return _DATE_PART
        most = max(found[operand] for operand in operands)
        is_spelled = not any(any(size_of(operand)) for operand in operands)
        return max(most, _ANY_PIECE) if operation == "CASE" or is_spelled else most

    def bits(root: Node) -> float:
        for node in in_order([root], found):
            if node not in found:
                found[node] = own_bits(node)
        return found[root]

    if any(bits(node) > _MOST for node in hashed):
        raise InputError(
            "The server has no bound on the time of grouping, joining or counting by text that is put "
            "together from more than two pieces, or lengthened by REPLACE. Make each piece its own key."
        )
