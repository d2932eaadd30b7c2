"""R's expression grammar, as far as formulas use it. Parsing runs nothing."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from rmscal.errors import RmscalError, brief

MAX_LENGTH = 50_000
MAX_DEPTH = 40

_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_TOKEN = re.compile(
    rf"""(?P<space>\s+|\#[^\n]*)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)
    |(?P<name>{_NAME})
    |(?P<quoted>`(?:[^`\\]|\\.)+`)
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<operator>%\w*%|%/%|\*\*|[<>=!]=|[-+*/^:~<>!&|(),=])""",
    re.VERBOSE | re.DOTALL,
)
_CONSTANTS = {"TRUE": 1.0, "FALSE": 0.0, "NA": math.nan, "Inf": math.inf}
_POWER = {"~": 1, "|": 2, "&": 3, "+": 6, "-": 6, "*": 7, "/": 7, ":": 9, "^": 11}
_POWER |= dict.fromkeys(("<", ">", "<=", ">=", "==", "!="), 5)
_SPECIAL_POWER = 8
_PREFIX_POWER = {"!": 4, "-": 10, "+": 10}


@dataclass(frozen=True)
class Node:
    """A name, number, text, call, operator, or chain of sums.

    A sum's `value` holds its signs, so that a thousand terms are one level deep.
    """

    kind: str
    value: str
    args: tuple[Node, ...] = ()
    keywords: tuple[str, ...] = field(default=())  # one per argument of a call; "" if positional

    def __str__(self) -> str:
        return self._source

    @cached_property
    def _source(self) -> str:
        parts = [str(arg) for arg in self.args]
        match self.kind:
            case "name":
                return quote_name(self.value)
            case "text":
                return quote_text(self.value)
            case "call":
                pairs = zip(self.keywords, parts, strict=True)
                arguments = ", ".join(f"{key} = {part}" if key else part for key, part in pairs)
                return f"{self.value}({arguments})"
            case "sum":
                rest = zip(self.value[1:], parts[1:], strict=True)
                return parts[0] + "".join(f" {sign} {part}" for sign, part in rest)
            case "operator" if len(parts) == 1:
                return self.value + parts[0]
            case "operator":
                return (self.value if self.value in ":^/" else f" {self.value} ").join(parts)
        return self.value

    @cached_property
    def depth(self) -> int:
        return 1 + max((arg.depth for arg in self.args), default=0)

    @property
    def constant(self) -> float:
        """The value of a number."""
        return _CONSTANTS[self.value] if self.value in _CONSTANTS else float(self.value)

    def is_call(self, *functions: str) -> bool:
        """Whether this calls one of `functions`; "" stands for plain brackets."""
        return self.kind == "call" and self.value in functions

    def walk(self) -> Iterator[Node]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    def names(self) -> list[str]:
        """The columns it reads, in order of appearance."""
        return list(dict.fromkeys(node.value for node in self.walk() if node.kind == "name"))

    def bind(self, parameters: tuple[str, ...], required: int = 1) -> dict[str, Node]:
        """A call's arguments by parameter name, matched as R does: keywords first."""
        pairs = list(zip(self.keywords, self.args, strict=True))
        bound = {key: arg for key, arg in pairs if key}
        unfilled = [name for name in parameters if name not in bound]
        bound |= zip(unfilled, (arg for key, arg in pairs if not key), strict=False)
        if len(bound) < len(pairs) or not set(parameters[:required]) <= set(bound) <= {*parameters}:
            raise RmscalError(f"In {self}: {self.value} takes ({', '.join(parameters)}).")
        return bound


def call(function: str, *args: Node) -> Node:
    return Node("call", function, args, ("",) * len(args))


def quote_name(name: str) -> str:
    """A column's name as R code."""
    plain = re.fullmatch(_NAME, name) and name not in _CONSTANTS and not name.startswith("_")
    return name if plain else _quote(name, "`")


def quote_text(text: str) -> str:
    """Text as R code."""
    return _quote(text, '"')


def _quote(text: str, mark: str) -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark).replace("\n", "\\n") + mark


def parse(source: str) -> Node:
    """Parse one expression or formula."""
    if not isinstance(source, str):
        raise RmscalError(f'The formula must be text such as "y ~ x + z", not {brief(source)}.')
    if len(source) > MAX_LENGTH:
        raise RmscalError(
            f"The formula has {len(source):,} characters; the limit is {MAX_LENGTH:,}."
        )
    parser = _Parser(source)
    tree = parser.expression(0, 0)
    parser.expect("", "an operator, such as +")
    return tree


class _Parser:
    """Precedence climbing."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.tokens: list[tuple[str, str, int]] = []
        place = 0
        while place < len(source):
            found = _TOKEN.match(source, place)
            if not found:
                raise self.error(
                    f"{source[place]!r} has no meaning here. Close any open quote, and put a "
                    "column name with unusual characters in `backticks`",
                    place,
                )
            if found.lastgroup != "space":
                token = "^" if found[0] == "**" else found[0]
                self.tokens.append((str(found.lastgroup), token, place))
            place = found.end()
        self.tokens += [("end", "", place)] * 2
        self.tokens.reverse()

    def error(self, problem: str, place: int | None = None) -> RmscalError:
        place = self.tokens[-1][2] if place is None else place
        before, after = self.source[max(place - 30, 0) : place], self.source[place : place + 20]
        where = f"{after!r} after {before!r}" if after else f"its end, after {before!r}"
        return RmscalError(f"Cannot read the formula at {where}: {problem}.")

    def accept(self, symbol: str) -> bool:
        if found := self.tokens[-1][1] == symbol:
            self.tokens.pop()
        return found

    def expect(self, symbol: str, description: str) -> None:
        if not self.accept(symbol):
            spaced = self.tokens[-1][0] == "name"
            hint = " (a column name with spaces goes in `backticks`)" if spaced else ""
            raise self.error(f"expected {description}{hint}")

    def power(self) -> int:
        kind, symbol, _ = self.tokens[-1]
        if kind != "operator":
            return 0
        return _SPECIAL_POWER if symbol.startswith("%") else _POWER.get(symbol, 0)

    def expression(self, floor: int, depth: int) -> Node:
        too_deep = f"it is nested more than {MAX_DEPTH} deep"
        if depth > MAX_DEPTH:
            raise self.error(too_deep)
        left = self.operand(depth + 1)
        while (power := self.power()) > floor:
            if power == _POWER["+"]:
                signs, parts = "+", [left]
                while self.power() == power:
                    signs += self.tokens.pop()[1]
                    parts.append(self.expression(power, depth + 1))
                left = Node("sum", signs, tuple(parts))
            else:
                symbol = self.tokens.pop()[1]
                right = self.expression(power - (symbol == "^"), depth + 1)
                left = Node("operator", symbol, (left, right))
            if left.depth > MAX_DEPTH:
                raise self.error(too_deep)
        return left

    def operand(self, depth: int) -> Node:
        kind, token, place = self.tokens.pop()
        if kind == "number" or token in _CONSTANTS:
            return Node("number", token.removesuffix("L"))
        if kind in ("text", "quoted"):
            text = re.sub(r"(?s)\\(.)", lambda m: "\n" if m[1] == "n" else m[1], token[1:-1])
            return Node("text" if kind == "text" else "name", text)
        if kind == "name":
            return self.arguments(token, depth) if self.accept("(") else Node("name", token)
        if token in _PREFIX_POWER:
            return Node("operator", token, (self.expression(_PREFIX_POWER[token], depth),))
        if token == "(":
            inner = self.expression(0, depth)
            self.expect(")", "a closing bracket")
            return call("", inner)
        raise self.error("expected a column name, a number or a function", place)

    def arguments(self, function: str, depth: int) -> Node:
        args: list[Node] = []
        keywords = []
        while not self.accept(")"):
            if args:
                self.expect(",", "a comma or a closing bracket")
            named = self.tokens[-1][0] == "name" and self.tokens[-2][1] == "="
            keywords.append(self.tokens.pop()[1] if named else "")
            if named:
                self.tokens.pop()
            args.append(self.expression(0, depth))
        return Node("call", function, tuple(args), tuple(keywords))
