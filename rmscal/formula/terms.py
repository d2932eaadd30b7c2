"""R's term algebra: `+`, `-`, `:`, `*`, `/`, `^`, `%in%`, `.`, and rms's `%ia%`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

from rmscal.errors import RmscalError, suggestion
from rmscal.formula.syntax import Node, parse

MAX_COLUMNS = 1_000
_MOST_PRODUCTS = 200_000

_Terms = list[frozenset[Node]]


@dataclass(frozen=True)
class Formula:
    """A formula multiplied out. Terms are in R's order: by degree, then as written."""

    source: Node
    response: Node
    terms: tuple[tuple[Node, ...], ...]
    offsets: tuple[Node, ...]


def expand(text: str, columns: Iterable[str]) -> Formula:
    """Parse a formula and multiply it out; `columns` gives `.` its meaning."""
    tree = parse(text)
    if (tree.kind, tree.value) != ("operator", "~"):
        raise RmscalError(f'The formula needs the form "outcome ~ predictors", not {text[:60]!r}.')
    response, right = tree.args
    algebra = _Algebra(list(columns), response)
    terms = [term for term in algebra.expand(right) if term and term != {response}]
    offsets = [part for term in terms for part in term if part.is_call("offset")]
    if any(len(term) > 1 and term.intersection(offsets) for term in terms):
        raise RmscalError("An offset cannot be part of an interaction: add it with +.")
    ordered = sorted((term for term in terms if not term.intersection(offsets)), key=len)
    return Formula(
        tree,
        response,
        tuple(tuple(sorted(term, key=algebra.appearance.__getitem__)) for term in ordered),
        tuple(offset.bind(("object",))["object"] for offset in offsets),
    )


class _Algebra:
    def __init__(self, columns: list[str], response: Node) -> None:
        self.columns = columns
        self.others = [name for name in columns if name not in response.names()]
        self.appearance: dict[Node, int] = {}

    def expand(self, node: Node) -> _Terms:
        if node.is_call(""):
            return self.expand(node.args[0])
        if node.kind == "sum":
            return self.sum(zip(node.value, node.args, strict=True))
        if node.kind == "name" and node.value == ".":
            return _distinct(self.atom(Node("name", name)) for name in self.others)
        if node.kind in ("number", "text"):
            return self.literal(node)
        if node.kind != "operator":
            return [self.atom(node)]
        if len(node.args) == 1 and node.value in "+-":
            return self.sum([(node.value, node.args[0])])
        if node.value == "^":
            return self.power(node)
        membership = node.value == "%in%" and not node.args[1].names()
        if node.value not in (":", "*", "/", "%in%") or membership:
            return [self.atom(node)]
        left, right = (self.expand(arg) for arg in node.args)
        if frozenset() in left + right:
            raise RmscalError(f"In {node}: arithmetic in a formula goes inside I(), as I({node}).")
        if len(left) == 1 and left == right and "." not in node.names():
            raise RmscalError(
                f"In a formula {node} would mean just {node.args[0]}. Arithmetic goes inside I()."
            )
        if node.value == "/":
            return _distinct(left + _cross([frozenset().union(*left)], right))
        if node.value == "%in%":
            return _cross(left, [frozenset().union(*right)])
        return _distinct((left + right if node.value == "*" else []) + _cross(left, right))

    def atom(self, node: Node) -> frozenset[Node]:
        self.appearance.setdefault(node, len(self.appearance))
        return frozenset([node])

    def literal(self, node: Node) -> _Terms:
        if node.kind == "text":
            raise RmscalError(f"{node} is text, not a column. Write `{node.value}` in backticks.")
        if node.constant == 0:
            raise _no_intercept()
        if node.constant != 1:
            raise RmscalError(f"{node} is not a term. Arithmetic goes inside I(), as I(2 * x).")
        return [frozenset()]

    def sum(self, parts: Iterable[tuple[str, Node]]) -> _Terms:
        terms: dict[frozenset[Node], None] = {}
        for sign, part in parts:
            for term in self.expand(part):
                if sign == "+":
                    terms[term] = None
                elif any(atom.is_call("offset") for atom in term):
                    raise RmscalError(
                        f"- {part} would remove a term, not subtract it. Put the sign inside, as "
                        "in + offset(-x)."
                    )
                elif term:
                    self.check_known(term)
                    terms.pop(term, None)
                else:
                    raise _no_intercept()
        return _distinct(terms)

    def check_known(self, term: frozenset[Node]) -> None:
        """A misspelt `. - id` would leave the column in the model."""
        for name in (name for atom in term for name in atom.names()):
            if name not in self.columns:
                raise RmscalError(
                    f"The data have no column {name!r}. {suggestion(name, self.columns)}"
                )

    def power(self, node: Node) -> _Terms:
        base, exponent = node.args
        if exponent.kind != "number" or exponent.constant not in range(1, 11):
            raise RmscalError(f"In {node}: ^ crosses terms, 1 to 10 times. A power is I({node}).")
        terms = crossed = self.expand(base)
        if len(terms) == 1 and exponent.constant > 1 and "." not in base.names():
            raise RmscalError(
                f"In a formula {node} would mean just {base}, as ^ crosses terms. For the power "
                f"write I({node}) or pol({base}, {exponent})."
            )
        for _ in range(int(exponent.constant) - 1):
            crossed = _cross(terms, crossed)
        return crossed


def _cross(left: _Terms, right: _Terms) -> _Terms:
    if len(left) * len(right) > _MOST_PRODUCTS:
        raise _too_many_terms()
    return _distinct(a | b for a, b in product(left, right))


def _distinct(terms: Iterable[frozenset[Node]]) -> _Terms:
    distinct = list(dict.fromkeys(terms))
    if len(distinct) > MAX_COLUMNS:
        raise _too_many_terms()
    return distinct


def _too_many_terms() -> RmscalError:
    return RmscalError(
        f"The formula multiplies out to more than the limit of {MAX_COLUMNS:,} terms."
    )


def _no_intercept() -> RmscalError:
    return RmscalError(
        "A model has an intercept or a baseline: remove the -1 or 0 from the formula."
    )
