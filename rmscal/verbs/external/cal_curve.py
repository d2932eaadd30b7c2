"""`cal_curve`: observed against predicted risk, for predictions from anywhere."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from rmscal.data.frames import to_numbers
from rmscal.data.groups import OVERALL
from rmscal.data.surv import to_horizon
from rmscal.data.vectors import to_series
from rmscal.display import calibration_plot
from rmscal.display.axes import at_any_horizon, horizon_name
from rmscal.display.calibration_plot import Distribution
from rmscal.display.numbers import count, percent
from rmscal.display.printout import Heading, Note, Part, Printable, Table
from rmscal.errors import RmscalError, choice, confidence_level, flag, listing, warn, whole_number
from rmscal.measures import steps
from rmscal.measures.curves import distribution, interpolate
from rmscal.measures.smooths import FittedCurve, Smooth
from rmscal.numerics.arrays import Floats
from rmscal.numerics.threads import single_threaded_blas
from rmscal.verbs.external.censored import observe_at
from rmscal.verbs.external.observations import Observations

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_GRID = 100_000
GRID_POINTS = 80
_COLUMNS = ("predicted", "observed", "lower", "upper")
_ROWS_SHOWN = 12


@dataclass(frozen=True, repr=False, eq=False)
class CalibrationCurve(Printable):
    """A calibration curve with a pointwise band.

    Attributes:
        curve: `predicted`, `observed`, `lower` and `upper`. Bins add their `left` and `right`
            edges, `count` and `events`. With `by`, the group is the index.
        n: The rows used.
        n_dropped: The incomplete rows left out.
    """

    curve: pd.DataFrame
    smoother: str
    conf_int: float
    event: str
    n: int
    n_dropped: int
    distributions: Mapping[str | None, Distribution]
    notes: tuple[str, ...]
    by: str | None = None

    @property
    def table(self) -> pd.DataFrame:
        """The same as `curve`."""
        return self.curve

    def title(self, group: str) -> str:
        return group if group == OVERALL or not self.by else f"{self.by} = {group}"

    def printout(self) -> list[Part]:
        parts: list[Part] = [Heading(f"Calibration curve ({self.smoother}), {self._limits}")]
        for group, curve in self._curves().items():
            rows = np.unique(np.linspace(0, len(curve) - 1, _ROWS_SHOWN).astype(int))
            shown = curve if self.smoother == "bins" else curve.iloc[rows]
            parts += [] if group is None else [Heading(self.title(group))]
            parts.append(
                Table.of(shown.reset_index(drop=True), {"count": count, "events": count}).bare()
            )
        return [*parts, *map(Note, self.notes)]

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """Draw the curve, its band and the predictions by outcome. Pass `ax` to overlay another."""
        alone = label is None and None in self.distributions
        for group, curve in self._curves().items():
            name = ", ".join(filter(None, (label, group and self.title(group)))) or ", ".join(
                filter(None, (self.smoother.capitalize(), horizon_name(self.event)))
            )
            ax = calibration_plot.risk_curve(
                ax,
                curve[list(_COLUMNS)].sort_values("predicted").to_numpy(),
                self.distributions[group],
                self.event,
                name,
                self._limits if alone else None,
                as_points=self.smoother == "bins",
            )
        assert ax is not None
        return ax

    def only(self, group: str) -> CalibrationCurve:
        """One group's curve."""
        return replace(
            self, curve=self.curve.loc[[group]], distributions={group: self.distributions[group]}
        )

    @property
    def _limits(self) -> str:
        return f"{percent(self.conf_int)} confidence limits"

    def _curves(self) -> dict[str | None, pd.DataFrame]:
        return {g: self.curve if g is None else self.curve.loc[[g]] for g in self.distributions}


@dataclass(frozen=True)
class Curve:
    """One sample's curve, and the smoother that drew it."""

    seen: Observations
    smoother: str
    table: pd.DataFrame


@dataclass(frozen=True)
class _Recipe:
    smoother: str | None
    band: str | None
    grid: int | Floats | None
    bins: int
    equal_width: bool
    knots: int | None
    conf_int: float
    as_rms: bool

    def __call__(self, seen: Observations) -> Curve:
        if self.smoother in ("bins", "isotonic"):
            return Curve(seen, self.smoother, self._steps(seen))
        smooth = seen.smooth(self.smoother, self.knots, self.as_rms)
        return Curve(seen, smooth.name, smooth_table(smooth, self.grid, self.band, self.conf_int))

    def _steps(self, seen: Observations) -> pd.DataFrame:
        if self.smoother == "bins":
            curve = pd.DataFrame(seen.bins(self.bins, self.equal_width, self.conf_int))
            return curve if self.band else curve.assign(lower=np.nan, upper=np.nan)
        sample, x = seen.sample, seen.sample.predicted[0]
        corners, heights = steps.isotonic(x, sample.observed[0], sample.weight[0])
        grid = corners if self.grid is None else _points(self.grid, x[0], x[-1])
        observed = interpolate(grid, corners, heights)
        if not self.band:
            return _table(grid, observed, np.nan, np.nan)
        return _table(grid, observed, *steps.isotonic_band(sample, grid, observed, self.conf_int))


def cal_curve(
    p: Any,
    y: Any,
    *,
    u: Any = None,
    smoother: str | None = None,
    band: str | None = "binomial",
    grid: Any = None,
    weights: Any = None,
    cluster: Any = None,
    by: Any = None,
    event: object = None,
    bins: int | None = None,
    strategy: str | None = None,
    knots: int | None = None,
    conf_int: float = 0.95,
    as_rms: bool = False,
) -> CalibrationCurve:
    """The observed risk at each predicted risk.

    Args:
        p: Predicted probabilities.
        y: Outcomes with two values, or a `Surv`.
        u: With a `Surv`, the horizon: `p` is the risk of the event by this time. Or several,
            for a curve each; `p` then has a column for each.
        smoother: R's "loess" or "lowess"; "spline" (restricted cubic, on the logit); "bins"; or
            "isotonic" (CORP). By default loess, or lowess where ties or skew make loess swing.
            With a `Surv`: "flexible" (the default), which lets hazards be non-proportional;
            Austin's Cox "spline"; loess of "pseudo" values; or Kaplan-Meier in "bins".
        band: "binomial"; "constant" for R's own loess curve and band; or None.
        grid: Where to read the curve: risks, or how many points. By default 80, or an isotonic
            curve's corners.
        weights: Sampling weights.
        cluster: A label per row, where rows with the same one are not independent.
        by: A label per row, or several columns of them, for a curve per group.
        event: The value of `y` that `p` predicts, as in `assess`.
        bins: How many bins; 10 by default.
        strategy: Bins of equal width ("uniform", the default) or equal count ("quantile").
        knots: The spline's; 5 by default, or 3 with a `Surv`.
        conf_int: The level of the band.
        as_rms: Give R's loess or lowess curve even where it swings, or leaves 0 to 1. With a
            `Surv`, make the spline the default.

    Returns:
        The curve and its pointwise band.

    Examples:
        >>> p, y = [0.1, 0.1, 0.1, 0.1, 0.8, 0.8], [0, 0, 0, 1, 1, 1]
        >>> cal_curve(p, y, smoother="bins").curve["observed"].tolist()
        [0.25, 1.0]

    References:
        Austin and Steyerberg (2014). Graphical assessment of internal and external calibration of
        logistic regression models by using loess smoothers. Stat Med 33, 517-535.

        Dimitriadis, Gneiting and Jordan (2021). Stable reliability diagrams for probabilistic
        classifiers. PNAS 118, e2016191118.
    """
    columns: Any = {"weights": weights, "cluster": cluster, "by": by}
    horizons = {
        name: observe_at(risks, y, horizon, event, **columns)
        for name, (risks, horizon) in _by_horizon(p, u, by).items()
    }
    *_, seen = horizons.values()
    band = choice("band", band, ("binomial", "constant")) if band else None
    if as_rms := flag("as_rms", as_rms) or band == "constant":
        smoother = smoother or seen.smoother_in_r
    smoother = seen.smoother(smoother, "bins", "isotonic")
    for name, value, applies in (
        ("bins", bins, smoother == "bins"),
        ("strategy", strategy, smoother == "bins"),
        ("knots", knots, smoother == "spline"),
        ("grid", grid, smoother != "bins"),
    ):
        if value is not None and not applies:
            raise RmscalError(f'{name}= does not apply to smoother="{smoother or "loess"}".')
    if band == "constant" and (smoother != "loess" or weights is not None or cluster is not None):
        raise RmscalError('band="constant" is R\'s band for loess without weights or clusters.')
    if smoother == "isotonic" and cluster is not None:
        raise RmscalError("The isotonic band cannot allow for clusters. Use another smoother.")
    recipe = _Recipe(
        smoother,
        band,
        _checked_grid(grid),
        whole_number("bins", 10 if bins is None else bins, 1, MAX_GRID),
        choice("strategy", strategy or "uniform", ("uniform", "quantile")) == "uniform",
        None if knots is None else whole_number("knots", knots, 3, 10),
        confidence_level(conf_int),
        as_rms,
    )
    notes = seen.certainty_notes() if smoother in ("spline", "flexible") else []
    with single_threaded_blas(), np.errstate(all="ignore"):
        if None not in horizons:
            return _of_horizons({name: recipe(each) for name, each in horizons.items()}, conf_int)
        if seen.by is None:
            return curve_result(seen, {None: recipe(seen)}, conf_int, notes)
        curves: dict[str | None, Curve] = {}
        for level, group in seen.groups(overall=False).items():
            try:
                curves[level] = recipe(group)
            except RmscalError as error:
                notes.append(f"No curve for {level!r}: {error}")
                warn(notes[-1])
    if not curves:
        raise RmscalError(notes[-1])
    return curve_result(seen, curves, conf_int, notes)


def _by_horizon(p: Any, u: Any, by: Any) -> dict[str | None, tuple[Any, Any]]:
    """Each horizon's name, risks and value. A single one has no name."""
    if not np.ndim(u):
        return {None: (p, u)}
    horizons = [to_horizon(each) for each in u]
    if by is not None:
        raise RmscalError("by= and several horizons do not go together. Call this once for each u.")
    if np.shape(p)[1:] != (len(horizons),) or len(set(horizons)) < max(len(horizons), 1):
        raise RmscalError(
            f"For u = {listing(horizons)}, p must have a column of risks for each distinct horizon, "
            f"but has the shape {np.shape(p)}."
        )
    table = p if isinstance(p, pd.DataFrame) else None
    columns = np.asarray(p).T if table is None else (column for _, column in table.items())
    return {f"u = {at:g}": (risks, at) for risks, at in zip(columns, horizons, strict=True)}


def _of_horizons(curves: Mapping[str | None, Curve], conf_int: float) -> CalibrationCurve:
    *_, last = curves.values()
    results = [curve_result(c.seen, {name: c}, conf_int, []) for name, c in curves.items()]
    return replace(
        curve_result(last.seen, curves, conf_int, []),
        event=at_any_horizon(last.seen.event),
        notes=tuple(dict.fromkeys(note for result in results for note in result.notes)),
    )


def curve_result(
    seen: Observations, curves: Mapping[str | None, Curve], conf_int: float, notes: list[str]
) -> CalibrationCurve:
    tables = {level: curve.table for level, curve in curves.items()}
    smoother = [*curves.values()][-1].smoother
    return CalibrationCurve(
        tables[None] if None in tables else pd.concat(tables, names=["group"]).droplevel(1),
        smoother,
        conf_int,
        seen.event,
        seen.n,
        int((~seen.used).sum()),
        {level: distribution(curve.seen.sample) for level, curve in curves.items()},
        (
            f"{seen.heading()}.",
            *seen.dropped,
            *seen.survey_notes(),
            *seen.curve_notes(smoother),
            *seen.doubts(),
            *smoother_notes(curves),
            *notes,
        ),
        seen.by_name,
    )


def smoother_notes(curves: Mapping[str | None, Curve]) -> list[str]:
    """Which groups have another smoother than the last, which the result is named after."""
    *_, last = curves.values()
    others = [str(name) for name, curve in curves.items() if curve.smoother != last.smoother]
    return [f"The curve is {curves[others[0]].smoother} in {', '.join(others)}."] if others else []


def smooth_table(
    smooth: FittedCurve, grid: int | Floats | None, band: str | None, conf_int: float
) -> pd.DataFrame:
    points = _points(GRID_POINTS if grid is None else grid, *smooth.reach)
    limits = cast(Smooth, smooth).constant_variance_band if band == "constant" else smooth.band
    return _table(points, smooth.at(points), *(limits(points, conf_int) if band else (np.nan,) * 2))


def _table(*columns: Any) -> pd.DataFrame:
    return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)))


def _points(grid: int | Floats, low: float, high: float) -> Floats:
    return np.linspace(low, high, grid if high > low else 1) if isinstance(grid, int) else grid


def _checked_grid(grid: Any) -> int | Floats | None:
    if grid is None or np.isscalar(grid):
        return None if grid is None else whole_number("grid", grid, 2, MAX_GRID)
    points = to_numbers(to_series(grid, "grid"), "grid")
    if not 0 < len(points) <= MAX_GRID or np.isnan(points).any():
        raise RmscalError(f"grid must hold 1 to {MAX_GRID:,} risks, with none missing.")
    return points
