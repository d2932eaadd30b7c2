"""Array types, and the decorator for the few loops that NumPy cannot express."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

_WORTH_UNLOCKING = 1 << 13  # cells: vecdot is quicker to call, but keeps other threads waiting
_Loop = TypeVar("_Loop", bound=Callable[..., Any])


class _DispensableCache(FunctionCache):
    """A damaged file or a full disk costs only the time to compile again.

    This and `_nrt` are numba's internals, so pyproject.toml bounds its version.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # it unpickles the index too
            super().save_overload(sig, data)


def kernel(*, reorder_sums: bool = False, inner: bool = False) -> Callable[[_Loop], _Loop]:
    """Compile a loop on first use and keep it on disk. It runs without the GIL.

    It cannot allocate, so its caller passes work space; that spares counting references, which
    would double the time to compile.
    `reorder_sums` lets sums be vectorised; NaN and infinity keep their meaning.
    An `inner` loop is called by other kernels only, which spares compiling a Python entry.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "_nrt": False,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        "no_cpython_wrapper": inner,
        "fastmath": {"reassoc", "contract"} if reorder_sums else False,
    }

    def compiled(loop: _Loop) -> _Loop:
        dispatcher = numba.njit(**options)(loop)
        if not inner:
            with suppress(RuntimeError):  # neither the install nor the user's cache is writable
                dispatcher._cache = _DispensableCache(loop)
        return cast(_Loop, dispatcher)

    return compiled


def owned(values: Any) -> Floats:
    """Contiguous, writable doubles: the one array type that kernels are compiled for."""
    return np.require(values, np.float64, ["C", "W", "E"])


def row_dot(left: Floats, right: Floats) -> Floats:
    """The dot product of each pair of rows; a single row pairs with every row."""
    if left.ndim < 2 or max(left.size, right.size) < _WORTH_UNLOCKING:
        return np.vecdot(left, right)
    return np.einsum("...i,...i->...", left, right)


def expit(logit: Floats) -> Floats:
    """The logistic function. NumPy's vectorised `exp` makes it 3 times as fast as SciPy's."""
    with np.errstate(over="ignore"):
        risk = np.exp(-logit)
    risk += 1.0
    return 1.0 / risk


def logit(risk: Floats) -> Floats:
    """Log odds; infinite at 0 and 1."""
    with np.errstate(divide="ignore"):
        return np.log(risk / (1.0 - risk))
