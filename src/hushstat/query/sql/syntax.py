"""SQL text as SQLGlot's tree, within limits, and the words for refusing a part of it."""

from typing import Any, ClassVar, NoReturn

from sqlglot import ErrorLevel, exp, parser, tokens
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token, TokenType

from hushstat.errors import InputError

MAX_CHARACTERS = 200_000
MAX_TOKENS = 30_000
MAX_BRACKETS = 24
_STEPS_PER_TOKEN = 12  # the parser backtracks, on some nestings exponentially
_SPARE_STEPS = 20_000

_OWN_SYNTAX = ("CAST", "TRY_CAST", "EXTRACT", "POSITION", "SUBSTRING", "TRIM")
_OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
_CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)
TOO_DEEP = "This SQL nests too deeply. Write a simpler query."


class Hushstat(Dialect):
    """Standard SQL in which functions stay plain names with arguments, so that we say what each means."""

    NULL_ORDERING = "nulls_are_last"

    class Tokenizer(tokens.Tokenizer):
        IDENTIFIERS: ClassVar = ['"', "`"]
        COMMANDS: ClassVar = set()
        KEYWORDS: ClassVar = {
            **tokens.Tokenizer.KEYWORDS,
            "FLOAT64": TokenType.DOUBLE,
            "TIMESTAMP_NTZ": TokenType.TIMESTAMPNTZ,
            **dict.fromkeys(("~", "!~"), TokenType.RLIKE),
        }

    class Parser(parser.Parser):
        FUNCTIONS: ClassVar = {}
        FUNCTION_PARSERS: ClassVar = {name: parser.Parser.FUNCTION_PARSERS[name] for name in _OWN_SYNTAX} | {
            "SAFE_CAST": parser.Parser.FUNCTION_PARSERS["TRY_CAST"]
        }
        NO_PAREN_FUNCTION_PARSERS: ClassVar = {"CASE": parser.Parser.NO_PAREN_FUNCTION_PARSERS["CASE"]}
        FUNC_TOKENS: ClassVar = {*parser.Parser.FUNC_TOKENS, TokenType.DIV}
        IS_PREDICATE_PRECEDENCE = parser.IsPredicatePrecedence.LOW
        steps = 0

        def _advance(self, times: int = 1) -> None:
            self.steps += 1
            if self.steps > _SPARE_STEPS + _STEPS_PER_TOKEN * len(self._tokens):
                raise InputError(TOO_DEEP)
            super()._advance(times)

        # SQLGlot's own two take no comparison as a key.
        def _parse_cube_or_rollup(self, with_prefix: bool = False) -> exp.Cube | exp.Rollup | None:
            if with_prefix or not self._match_set((TokenType.CUBE, TokenType.ROLLUP)):
                return super()._parse_cube_or_rollup(with_prefix)
            kind = exp.Cube if self._prev.token_type is TokenType.CUBE else exp.Rollup
            return kind(expressions=self._parse_wrapped_csv(self._parse_disjunction))

        def _parse_grouping_set(self) -> exp.Expr | None:
            return self._parse_grouping_sets() or self._parse_cube_or_rollup() or self._parse_disjunction()

        def _warn_unsupported(self) -> None:
            self.raise_error("Unsupported statement")


def parse_expression(text: str) -> exp.Expr:
    return _parsed(text, _tokens(text), exp.Condition)


def parse_select(text: str) -> exp.Expr:
    found = _tokens(text)
    if found[0].token_type not in (TokenType.SELECT, TokenType.WITH, TokenType.L_PAREN):
        raise InputError(
            f"A query starts with SELECT or WITH, not {_short(found[0].text)}. For example: SELECT city, "
            "COUNT(*) FROM purchases GROUP BY city."
        )
    for before, word, after in zip(found, found[1:], found[2:], strict=False):
        starts = before.token_type in (TokenType.SELECT, TokenType.DISTINCT)
        if starts and word.text.upper() == "TOP" and after.token_type is TokenType.NUMBER:
            word.token_type = TokenType.TOP  # anywhere else it may be a column
    return _parsed(text, found, None)


def _tokens(text: str) -> list[Token]:
    if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        raise InputError(f"SQL must be text of at most {MAX_CHARACTERS:,} characters.")
    if "\0" in text:
        raise InputError("This SQL holds a NUL character. Remove it, or save the file as UTF-8.")
    try:
        text.encode()
        found = Hushstat().tokenize(text.replace("\ufeff", " ", 1) if text[:1] == "\ufeff" else text)
    except UnicodeError:
        raise InputError("This SQL is not valid Unicode. Save it as UTF-8.") from None
    except TokenError:
        raise InputError("This SQL has a quote or a comment that is never closed. Close it.") from None
    while found and found[-1].token_type is TokenType.SEMICOLON:
        found.pop()
    if not found:
        raise InputError("The SQL is empty.")
    if len(found) > MAX_TOKENS:
        raise InputError(f"SQL may have {MAX_TOKENS:,} words and signs. Put long lists in a public table.")
    depth = 0
    for token in found:
        if token.token_type is TokenType.SEMICOLON:
            raise InputError("This SQL holds several statements. Ask one at a time.")
        depth += (token.token_type in _OPENING) - (token.token_type in _CLOSING)
        if depth > MAX_BRACKETS:
            raise InputError(f"Brackets may nest {MAX_BRACKETS} deep. Write a simpler query.")
    return found


def _parsed(text: str, found: list[Token], into: type[exp.Expr] | None) -> exp.Expr:
    reader = Hushstat().parser()
    try:
        (tree,) = reader.parse_into(into, found, text) if into else reader.parse(found, text)
    except InputError:
        raise
    except Exception as error:  # on odd text the parser also fails with errors that are not its own
        if isinstance(error.__cause__ or error, RecursionError):
            raise InputError(TOO_DEEP) from None
        raise _unreadable(error.errors if isinstance(error, ParseError) else []) from None
    if tree is None:
        raise _unreadable([])
    return tree


def _unreadable(errors: list[dict[str, Any]]) -> InputError:
    place = ""
    if errors and errors[0].get("highlight"):
        place = (
            f" near {_short(errors[0]['highlight'])} (line {errors[0]['line']}, column {errors[0]['col']})"
        )
    return InputError(
        f"Cannot read the SQL{place}. Check its commas and brackets; put text in 'single quotes', and "
        'a column with an unusual name in "double quotes".'
    )


def _short(text: str) -> str:
    text = " ".join(text.split())
    text = text if len(text) <= 60 else text[:60] + "..."
    return text if text.isprintable() else repr(text)


def shown(node: exp.Expr) -> str:
    try:
        return _short(node.sql(Hushstat, comments=False, unsupported_level=ErrorLevel.IGNORE)) or node.key
    except Exception:  # SQLGlot cannot print everything that it parses
        return node.key.upper()


def refuse(node: exp.Expr, reason: str) -> NoReturn:
    raise InputError(f"Cannot use {shown(node)}: {reason}.")


def only(node: exp.Expr, *understood: str) -> None:
    """Refuse a node with any other part, so that no clause is silently ignored."""
    for name, part in node.args.items():
        if part and name not in understood:
            first = part[0] if isinstance(part, list) else part
            refuse(first if isinstance(first, exp.Expr) else node, "it is not among the SQL in docs/sql.md")


def unbracketed(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Subquery):
        only(node, "this")
        node = node.this
    return node


def bare(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Paren):
        node = node.this
    return node


def is_star(item: exp.Expr) -> bool:
    return isinstance(item.this if isinstance(item, exp.Column) else item, exp.Star)


def row_count(clause: exp.Expr | None) -> int | None:
    """Of LIMIT or OFFSET."""
    if clause is None:
        return None
    count = clause.args.get("count" if isinstance(clause, exp.Fetch) else "expression")
    options = clause.args.get("limit_options")
    odd = options and (options.args.get("percent") or options.args.get("with_ties"))
    digits = count.name if isinstance(count, exp.Literal) else ""
    if odd or not digits.isdecimal() or len(digits) > 18:
        refuse(clause, "write a whole number of groups, such as LIMIT 10")
    only(clause, "expression", "count", "direction", "limit_options")
    return int(digits)
