"""Evaluate an expression with R's meaning. It reaches the data's columns and the functions here."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from rmscal.data.vectors import Vector, collation_key, label
from rmscal.errors import RmscalError, suggestion
from rmscal.formula.open_text import ignores_levels, is_wrapper
from rmscal.formula.syntax import Node, call, parse
from rmscal.numerics.arrays import Floats, expit, logit

Columns = Mapping[str, Vector]

_LONGEST_SEQUENCE = 10_000
_ELEMENTWISE: dict[str, Callable[[Floats], Floats]] = {
    "abs": np.abs, "sign": np.sign, "sqrt": np.sqrt, "exp": np.exp, "expm1": np.expm1,
    "log2": np.log2, "log10": np.log10, "log1p": np.log1p, "sin": np.sin, "cos": np.cos,
    "tan": np.tan, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "tanh": np.tanh,
    "asinh": np.arcsinh, "floor": np.floor, "ceiling": np.ceil, "trunc": np.trunc,
    "plogis": expit, "qlogis": logit,
}  # fmt: skip
_ARITHMETIC = {
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_COMPARISONS = {
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
    "==": np.equal, "!=": np.not_equal,
}  # fmt: skip
_SUMMARIES: dict[str, Callable[[Floats], Any]] = {
    "mean": np.mean, "median": np.median, "min": np.min, "max": np.max,
    "sd": lambda x: np.std(x, ddof=1),
}  # fmt: skip
_FACTORS = ("factor", "as.factor", "ordered")
_BUILT_IN_NAMES = {"T": "TRUE", "F": "FALSE", "pi": repr(np.pi)}


def evaluate(node: Node, columns: Columns) -> Vector:
    """The value of a frozen expression: one value per row, or a constant."""
    with np.errstate(all="ignore"):
        match node.kind:
            case "name":
                return columns[node.value]
            case "number":
                logical = node.value in ("TRUE", "FALSE", "NA")
                return Vector(np.array([node.constant]), "logical" if logical else "number")
            case "text":
                return Vector(np.zeros(1), "text", (node.value,))
            case "sum":
                parts = zip(node.value, _numbers(node, node.args, columns), strict=True)
                return Vector(reduce(np.add, (x if sign == "+" else -x for sign, x in parts)))
            case "operator":
                return _operate(node, columns)
        if node.value in _ELEMENTWISE:
            (x,) = _numbers(node, [node.bind(("x",))["x"]], columns)
            return Vector(_ELEMENTWISE[node.value](x))
        if node.value == "cluster":
            raise RmscalError(f"{node} is no term of a formula here. Pass the column as cluster=.")
        if node.value not in _FUNCTIONS:
            known = [*_ELEMENTWISE, *_FUNCTIONS, *_SUMMARIES, "scale"]
            raise RmscalError(
                f"In {node}: there is no function {node.value} at this place in a formula. "
                + suggestion(node.value, filter(None, known))
            )
        return _FUNCTIONS[node.value](node, columns)


def resolve_names(node: Node, available: list[str]) -> Node:
    """T, F and pi are constants unless the data have such a column."""
    if node.kind == "name" and node.value in _BUILT_IN_NAMES and node.value not in available:
        return Node("number", _BUILT_IN_NAMES[node.value])
    if not node.args:
        return node
    return replace(node, args=tuple(resolve_names(arg, available) for arg in node.args))


def freeze(
    node: Node, columns: Columns, repeats: Any = slice(None), *, tested: bool = False
) -> Node:
    """Write in whatever depends on the whole sample, so that new rows are coded as these were.

    `repeats` indexes the rows that a summary is taken over. A value that is only `tested` needs no
    levels, and gets none.
    """
    if node.kind == "name":
        return node
    tested = tested and is_wrapper(node)
    within = tested or ignores_levels(node)
    node = replace(node, args=tuple(freeze(a, columns, repeats, tested=within) for a in node.args))
    if tested:
        return node
    if node.is_call("ifelse") and node.names():
        test = node.bind(("test", "yes", "no"), required=3)["test"]
        if not test.names():
            raise RmscalError(
                f"In {node}: the test is the same in every row, so R would take the first row's "
                "value for all. Write the branch that you mean."
            )
    if node.is_call("scale"):
        x = node.bind(("x",))["x"]
        mean, sd = (freeze(call(summary, x), columns, repeats) for summary in ("mean", "sd"))
        centred = call("", Node("sum", "+-", (call("", x), mean)))
        return call("", Node("operator", "/", (centred, sd)))
    if node.is_call(*_SUMMARIES):
        x = node.bind(("x", "na.rm"))["x"]
        (values,) = _numbers(node, [x], columns)
        values = values[repeats] if x.names() else values
        values = values[~np.isnan(values)]
        if len(values) < 2 or not np.isfinite(values).all():
            raise RmscalError(f"{node} needs at least 2 values, all finite.")
        return call("", parse(repr(float(_SUMMARIES[node.value](values)))))
    if node.is_call(*_FACTORS) and "levels" not in node.bind(("x", "levels", "labels")):
        plain = call("factor", node.bind(("x", "levels", "labels"))["x"])
        levels = call("c", *(Node("text", level) for level in evaluate(plain, columns).levels))
        return replace(node, args=(*node.args, levels), keywords=(*node.keywords, "levels"))
    return node


def constant(node: Node, within: Node) -> Vector:
    """An argument that must not depend on the data."""
    if node.names():
        raise RmscalError(f"In {within}: write {node} out as a constant, such as 4 or c(1, 2, 3).")
    value = evaluate(node, {})
    if value.missing.any() or not len(value.values):
        raise RmscalError(f"In {within}: {node} is empty or has a missing value.")
    return value


def constant_labels(node: Node, within: Node) -> list[str]:
    factor = constant(node, within).as_factor()
    return [factor.levels[code] for code in factor.codes]


def constant_numbers(node: Node, within: Node) -> Floats:
    return require_numbers(constant(node, within), node, within)


def require_numbers(value: Vector, node: Node, within: Node) -> Floats:
    if value.is_factor:
        example = f" (such as {value.levels[0]!r})" if value.levels else ""
        raise RmscalError(f"In {within}: {node} holds categories{example}, not numbers.")
    return value.values


def _same_length(node: Node, args: Any, columns: Columns) -> list[Vector]:
    values = [evaluate(arg, columns) for arg in args]
    for arg, value in zip(args, values, strict=True):
        if not arg.names() and len(value.values) != 1 and len(args) > 1:
            raise RmscalError(f"In {node}: {arg} must be one value. To match several, use %in%.")
    return values


def _numbers(node: Node, args: Any, columns: Columns) -> list[Floats]:
    values = _same_length(node, args, columns)
    return [require_numbers(value, arg, node) for arg, value in zip(args, values, strict=True)]


def _logical(truth: Any, *inputs: Floats) -> Vector:
    missing = reduce(np.logical_or, map(np.isnan, inputs), np.zeros(1, bool))
    return Vector(np.where(missing, np.nan, truth), "logical")


def _operate(node: Node, columns: Columns) -> Vector:
    symbol = node.value
    if symbol in _COMPARISONS:
        a, b = _comparable(node, *_same_length(node, node.args, columns))
        return _logical(_COMPARISONS[symbol](a, b), a, b)
    if symbol == "%in%":
        x, table = evaluate(node.args[0], columns), constant(node.args[1], node)
        return _logical(np.isin(*_comparable(node, x, table)))
    if symbol == ":":
        first, last = (constant_numbers(arg, node)[0] for arg in node.args)
        if not abs(last - first) < _LONGEST_SEQUENCE:
            raise RmscalError(f"The sequence {node} is too long.")
        return Vector(first + np.sign(last - first) * np.arange(int(abs(last - first)) + 1))
    if len(node.args) == 1:
        (a,) = _numbers(node, node.args, columns)
        return _logical(a == 0, a) if symbol == "!" else Vector(-a if symbol == "-" else a)
    if symbol not in (*_ARITHMETIC, "&", "|"):
        raise RmscalError(f"In {node}: {symbol} cannot be used at this place in a formula.")
    a, b = _numbers(node, node.args, columns)
    if symbol in _ARITHMETIC:
        return Vector(_ARITHMETIC[symbol](a, b))
    # One FALSE settles &, and one TRUE settles |, even beside a missing value.
    decisive = float(symbol == "|")
    settled = (np.abs(np.sign(a)) == decisive) | (np.abs(np.sign(b)) == decisive)
    return Vector(np.where(settled, decisive, _logical(1 - decisive, a, b).values), "logical")


def _comparable(node: Node, a: Vector, b: Vector) -> tuple[Floats, Floats]:
    """Both sides as numbers that compare as R's values do."""
    if not a.is_factor and not b.is_factor:
        return a.values, b.values
    ranked = [side for side in (a, b) if side.kind == "ordered"]
    if node.value in ("<", "<=", ">", ">="):
        if not ranked:
            raise RmscalError(f"In {node}: only numbers and ordered factors have an order.")
        levels = ranked[0].levels
    else:
        a, b = (side if side.is_factor else side.as_factor() for side in (a, b))
        levels = tuple(dict.fromkeys(a.levels + b.levels))
    return a.with_levels(levels, str(node)).values, b.with_levels(levels, str(node)).values


def _identity(node: Node, columns: Columns) -> Vector:
    return evaluate(node.bind(("x",))["x"], columns)


def _combine(node: Node, columns: Columns) -> Vector:
    parts = [constant(arg, node) for arg in node.args]
    if not any(part.is_factor for part in parts):
        logical = all(part.kind == "logical" for part in parts)
        values = np.concatenate([np.empty(0), *(part.values for part in parts)])
        return Vector(values, "logical" if logical else "number")
    labels = [text for arg in node.args for text in constant_labels(arg, node)]
    levels, codes = np.unique(np.array(labels, object), return_inverse=True)
    return Vector(codes.astype(float), "text", tuple(levels))


def _log(node: Node, columns: Columns) -> Vector:
    given = node.bind(("x", "base"))
    x, *base = _numbers(node, [given[key] for key in ("x", "base") if key in given], columns)
    return Vector(np.log(x) / np.log(base[0]) if base else np.log(x))


def _round(node: Node, columns: Columns) -> Vector:
    given = node.bind(("x", "digits"))
    digits = constant_numbers(given["digits"], node)[0] if "digits" in given else 0
    (x,) = _numbers(node, [given["x"]], columns)
    scale = 10.0 ** np.round(digits)
    # As R 4 does, take whichever neighbour is nearer as a double; on a tie, the even one.
    down, up = np.floor(x * scale), np.ceil(x * scale)
    lead = (x - down / scale) - (up / scale - x)
    return Vector(np.where((lead < 0) | ((lead == 0) & (down % 2 == 0)), down, up) / scale)


def _extreme(node: Node, columns: Columns) -> Vector:
    if not node.args or any(node.keywords):
        raise RmscalError(f"In {node}: {node.value} takes numbers and no options.")
    pick = np.minimum if node.value == "pmin" else np.maximum
    return Vector(reduce(pick, _numbers(node, node.args, columns)))


def _ifelse(node: Node, columns: Columns) -> Vector:
    given = node.bind(("test", "yes", "no"), required=3)
    test, yes, no = _same_length(node, [given["test"], given["yes"], given["no"]], columns)
    shape = Vector(yes.values, "logical" if yes.kind == no.kind == "logical" else "number")
    if yes.is_factor or no.is_factor:
        levels = sorted({*yes.as_factor().levels, *no.as_factor().levels}, key=collation_key)
        yes, no = (side.with_levels(levels, str(node)) for side in (yes, no))
        shape = replace(yes, kind="factor")
    chosen = np.where(require_numbers(test, given["test"], node) != 0, yes.values, no.values)
    return replace(shape, values=np.where(test.missing, np.nan, chosen))


def _is_na(node: Node, columns: Columns) -> Vector:
    return _logical(_identity(node, columns).missing)


def _as_number(node: Node, columns: Columns) -> Vector:
    x = _identity(node, columns)
    values = x.look_up(x.level_numbers()) if x.kind == "text" else x.values + x.is_factor
    return Vector(np.trunc(values) if node.value == "as.integer" else values)


def _factor(node: Node, columns: Columns) -> Vector:
    given = node.bind(("x", "levels", "labels"))
    x = evaluate(given["x"], columns).as_factor()
    if "levels" in given:
        x = x.with_levels(constant_labels(given["levels"], node), str(given["x"]))
    if "labels" in given:
        labels = constant_labels(given["labels"], node)
        if len(labels) != len(x.levels):
            raise RmscalError(f"In {node}: {len(x.levels)} levels need as many labels.")
        x = replace(x, levels=tuple(labels)).with_levels(list(dict.fromkeys(labels)), "")
    return replace(x, kind="ordered" if "ordered" in (node.value, x.kind) else "factor")


def _relevel(node: Node, columns: Columns) -> Vector:
    given = node.bind(("x", "ref"), required=2)
    x, first = evaluate(given["x"], columns), constant_labels(given["ref"], node)[0]
    if not x.is_factor:
        raise RmscalError(f"In {node}: {given['x']} is not a factor. Wrap it in factor().")
    if first not in x.levels:
        raise RmscalError(f"In {node}: there is no level {first!r}. {suggestion(first, x.levels)}")
    return replace(x.with_levels(list(dict.fromkeys([first, *x.levels])), ""), kind="factor")


def _cut(node: Node, columns: Columns) -> Vector:
    given = node.bind(("x", "breaks", "right"), required=2)
    (x,), breaks = _numbers(node, [given["x"]], columns), constant_numbers(given["breaks"], node)
    breaks = np.unique(breaks)
    if len(breaks) < 3:
        raise RmscalError(f"In {node}: give at least 3 break points, as c(0, 50, Inf).")
    right = "right" not in given or bool(constant_numbers(given["right"], node)[0])
    cell = breaks.searchsorted(x, "left" if right else "right") - 1.0
    ends = [label(value).replace("inf", "Inf") for value in breaks]
    levels = (f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(ends))
    return Vector(np.where((cell < 0) | (cell > len(ends) - 2), np.nan, cell), "factor", (*levels,))


_FUNCTIONS: dict[str, Callable[[Node, Columns], Vector]] = {
    "": _identity, "I": _identity, "c": _combine, "log": _log, "round": _round,
    "pmin": _extreme, "pmax": _extreme, "ifelse": _ifelse, "is.na": _is_na,
    "as.numeric": _as_number, "as.integer": _as_number, "relevel": _relevel, "cut": _cut,
    **dict.fromkeys(_FACTORS, _factor),
}  # fmt: skip
