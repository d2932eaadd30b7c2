"""Text that a formula only tests, as in `is.na(note)` or `site == "A"`.

A model needs none of such a column's values but those that it names, so it keeps no others, and
takes new ones.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from rmscal.formula.syntax import Node

FACTOR_CALLS = ("factor", "as.factor", "ordered")


def ignores_levels(node: Node) -> bool:
    """Whether its value is the same whatever other levels its arguments have, in whatever order."""
    is_test = node.kind == "operator" and node.value in ("==", "!=", "%in%")
    return is_test or node.is_call("is.na", "ifelse")


def is_wrapper(node: Node) -> bool:
    """Whether it passes on its one argument's labels unchanged."""
    return node.is_call("", "I", *FACTOR_CALLS) and len(node.args) == 1


def open_uses(expressions: Iterable[Node]) -> dict[str, set[str]]:
    """The columns whose levels nothing depends on, each with the functions applied to it."""
    uses: dict[str, list[Node | None]] = defaultdict(list)

    def visit(node: Node, user: Node | None) -> None:
        if node.kind == "name":
            uses[node.value].append(user)
        for argument in node.args:
            visit(argument, user if is_wrapper(node) else node)

    for expression in expressions:
        visit(expression, None)
    return {
        name: {user.value for user in users if user}
        for name, users in uses.items()
        if all(user and ignores_levels(user) for user in users)
    }
