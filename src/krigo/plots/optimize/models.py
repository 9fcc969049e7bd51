"""Models along lines and over planes, with the runs and where they are not feasible."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import FuncNorm, Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from krigo.arrays import Floats
from krigo.checks import check_choice
from krigo.plots.canvas import BLUE, GREY, INK, ORANGE, RED, Canvas, Legend, literal
from krigo.plots.optimize.marks import NEXT, RECOMMENDED, Marks, PointMarks
from krigo.plots.optimize.scale import ValueScale
from krigo.plots.slices import Slice, title_slices
from krigo.space import Table

_DEPTH = 10
_BAND = 0.2
_BAR_WIDTH = 2.5
_SHADE = 0.22
_HATCH = "///"
_EXCLUDED = "#DDDDDD"
_UNLIKELY = "probably infeasible"


@dataclass(frozen=True)
class Field:
    label: str
    predict: Callable[[Table], pd.DataFrame]  # its `mean`, and perhaps `low` and `high`
    observed: Floats | None = None  # in each run
    better: Literal["low", "high"] = "low"
    is_chance: bool = False
    is_score: bool = False  # only its peaks matter
    limits: tuple[float, ...] = ()
    noise_sd: float = 0.0


def objective(marks: Marks) -> list[Field]:
    optimum = marks.optimum
    field = Field(
        optimum.objective,
        optimum.predict,
        marks.values,
        "high" if optimum.maximize else "low",
        noise_sd=0.0 if optimum.deterministic else optimum.noise_sd,
    )
    return [field]


def acquisition(marks: Marks) -> list[Field]:
    return [
        Field("log acquisition", _as_mean(marks.optimum.acquisition), better="high", is_score=True)
    ]


def limits(marks: Marks) -> list[Field]:
    """Each output with limits, unless it is known, and then the chance that all of them hold."""
    chance, known = _as_mean(marks.optimum.predict_feasible), marks.optimum.known_outputs
    return [
        *(limit(marks, output) for output in _limited(marks) if output not in known),
        Field("chance of being feasible", chance, better="high", is_chance=True),
    ]


def limit(marks: Marks, output: str) -> Field:
    check_choice("output", output, _limited(marks))
    low, high = marks.optimum.limits[output]
    return Field(
        output,
        partial(marks.optimum.predict, output=output),
        marks.output(output),
        "low" if np.isfinite(high) else "high",
        limits=tuple(side for side in (low, high) if np.isfinite(side)),
    )


def failure(marks: Marks) -> list[Field]:
    chance, failed = _as_mean(marks.optimum.predict_failure), np.isnan(marks.values)
    return [Field("chance of failure", chance, failed.astype(float), is_chance=True)]


def run_time(marks: Marks) -> list[Field]:
    return [Field("seconds", _as_mean(marks.optimum.predict_seconds), marks.seconds)]


def _limited(marks: Marks) -> list[str]:
    if not marks.optimum.limits:
        raise ValueError("no output has limits; the kind 'failure' shows where runs fail")
    return list(marks.optimum.limits)


def _as_mean(function: Callable[[Table], Floats]) -> Callable[[Table], pd.DataFrame]:
    return lambda points: pd.DataFrame({"mean": function(points)}).replace(-np.inf, np.nan)


def plot_fields(
    fields: Sequence[Field], slices: Sequence[Slice], marks: PointMarks, ax: Axes | None
) -> tuple[Canvas, Legend]:
    # Predictions come first, so that an error leaves no empty figure behind.
    tables = [[field.predict(cut.points) for cut in slices] for field in fields]
    chances = [marks.result.predict_feasible(cut.points) for cut in slices]
    is_plane = len(slices[0].axes) == 2
    # Many or long names are easiest to read in a list, so then choices go down the side.
    is_listing = (
        ax is None
        and not is_plane
        and any(cut.axes[0].unordered and cut.axes[0].crowded for cut in slices)
    )
    if ax is not None:
        canvas = Canvas.single(ax)
    elif is_listing:
        canvas = Canvas.listing(
            [cut.axes[0].labels * cut.axes[0].unordered for cut in slices], len(fields)
        )
    elif len(fields) == 1:
        canvas = Canvas.grid(len(slices), sharey=True)
    else:
        canvas = Canvas.table(len(fields), len(slices), sharey=not is_plane)

    legend: Legend = []
    for row, (field, predictions) in enumerate(zip(fields, tables, strict=True)):
        panels = canvas.panels[row * len(slices) : (row + 1) * len(slices)]
        value_scale = _value_scale(field, predictions, slices, marks)
        headed = replace(field, label=marks.result.heading(field.label))
        band = pd.concat(predictions).filter(["low", "high"]).to_numpy()
        for panel, cut, table, chance in zip(panels, slices, predictions, chances, strict=True):
            sideways = is_listing and cut.axes[0].unordered
            if is_plane:
                legend += _draw_plane(panel, cut, headed, table["mean"].to_numpy(), value_scale)
                legend += _mark_plane(panel, cut, marks, chance)
            else:
                legend += _draw_line(panel, cut, field, table, sideways)
                legend += _mark_line(panel, cut, field, marks, chance, sideways)
            legend += _draw_excluded(panel, cut, sideways)
            if sideways:
                _format_sideways(panel, cut, is_first=row == 0)
            else:
                cut.format_axes(panel)
            if is_listing:
                value_scale.format_axis(panel, "x" if sideways else "y", band)
                (panel.set_xlabel if sideways else panel.set_ylabel)(literal(headed.label))
        if not (is_plane or is_listing):
            value_scale.format_axis(panels[0], band=band)
            Canvas(canvas.figure, panels, canvas.borrowed).label_rows(literal(headed.label))

    if not is_listing:
        canvas.make_room()
    title_slices(canvas, slices, "no feasible point yet" * marks.lacks_an_answer)
    return canvas, list(dict(legend).items())


def _format_sideways(ax: Axes, cut: Slice, *, is_first: bool) -> None:
    cut.axes[0].format_axis(ax, "y")
    ax.invert_yaxis()
    ax.grid(axis="y", color=_EXCLUDED, linewidth=0.5)
    ax.set_axisbelow(True)
    ax.tick_params(labelleft=is_first)
    ax.yaxis.label.set_visible(is_first)


def _value_scale(
    field: Field, predictions: Sequence[pd.DataFrame], slices: Sequence[Slice], marks: PointMarks
) -> ValueScale:
    if field.is_chance:
        return ValueScale(0.0, 1.0)
    values = [table["mean"].to_numpy() for table in predictions]
    if any(cut.axes[0].unordered for cut in slices):
        # The hundreds of points on a curve must not outweigh a few choices.
        values = [
            own if cut.axes[-1].stepped else np.quantile(own, [0, 0.5, 1])
            for own, cut in zip(values, slices, strict=True)
        ]
    if field.is_score:
        # A log acquisition falls without end where runs are futile. Half of each panel is kept.
        scores = pd.concat(predictions)["mean"]
        floor = min(scores.max() - _DEPTH, *(table["mean"].median() for table in predictions))
        return ValueScale.of(scores.clip(lower=floor), "high")
    if field.observed is not None:
        values += [field.observed[cut.near(marks.sites)] for cut in slices]
    return ValueScale.of(np.concatenate([*values, field.limits]), field.better)


def _draw_line(ax: Axes, cut: Slice, field: Field, table: pd.DataFrame, sideways: bool) -> Legend:
    def curve(values: "pd.Series[float]", **style: Any) -> Line2D:
        return ax.plot(*cut.outline(values)[:: -1 if sideways else 1], color=BLUE, **style)[0]

    fill, rule = (ax.fill_betweenx, ax.axvline) if sideways else (ax.fill_between, ax.axhline)
    width = _BAR_WIDTH if cut.axes[0].unordered else None
    legend: Legend = [("model", curve(table["mean"], linewidth=width, gid="mean"))]
    if "low" in table:
        (x, low), (_, high) = cut.outline(table["low"]), cut.outline(table["high"])
        band = fill(x, low, high, color=BLUE, alpha=_BAND, linewidth=0, gid="band")
        legend.append(("90% interval", band))
    for shift in (-field.noise_sd, field.noise_sd) if field.noise_sd else ():
        line = curve(table["mean"] + shift, linestyle="dashed", linewidth=0.6, gid="noise")
        legend.append(("± noise sd at the best", line))
    for limit in field.limits:
        legend.append(("limit", rule(limit, color=RED, linestyle="dashed", gid="limit")))
    return legend


def _mark_line(
    ax: Axes, cut: Slice, field: Field, marks: PointMarks, chance: Floats, sideways: bool
) -> Legend:
    legend: Legend = []
    (axis,) = cut.axes
    fill, rule = (ax.fill_betweenx, ax.axhline) if sideways else (ax.fill_between, ax.axvline)
    if (chance < 0.5).any():
        x, along = cut.outline(chance)
        shade = fill(
            x,
            0,
            1,
            where=(along < 0.5).tolist(),
            transform=ax.get_yaxis_transform() if sideways else ax.get_xaxis_transform(),
            color=ORANGE,
            alpha=_SHADE,
            linewidth=0,
            zorder=0.5,
            gid=_UNLIKELY,
        )
        legend.append((_UNLIKELY, shade))

    # A field that no run measures has the runs, and any field the recommendation, on its curve.
    def on_curve(sites: Floats) -> Floats:
        return field.predict(marks.result.space.decode(sites))["mean"].to_numpy()

    y = on_curve(marks.sites) if field.observed is None else field.observed
    legend += _draw_runs(ax, cut, marks, axis.place(marks.sites[:, axis.index]), y, sideways)
    if len(best := marks.recommended[cut.shows(marks.recommended)]):
        faint = not cut.near(best)[0]
        legend += RECOMMENDED.draw(
            ax, axis.place(best[:, axis.index]), on_curve(best), faint=faint, sideways=sideways
        )
    for place in axis.place(marks.next[cut.shows(marks.next), axis.index]):
        line = rule(place, color=NEXT.colour, linestyle="dotted", gid=NEXT.label)
        legend.append((NEXT.label, line))
    return legend


def _draw_plane(
    ax: Axes, cut: Slice, field: Field, mean: Floats, value_scale: ValueScale
) -> Legend:
    norm = Normalize(value_scale.low, value_scale.high)
    if value_scale.unit:
        norm = FuncNorm(
            (value_scale.forward, value_scale.inverse), value_scale.low, value_scale.high
        )
    x, y = cut.axes
    colours = "viridis_r" if field.better == "low" else "viridis"
    mesh = ax.pcolormesh(
        x.edges, y.edges, cut.fill(mean), norm=norm, cmap=colours, rasterized=True, gid="mean"
    )
    extend = "min" if field.is_score else "neither"
    value_scale.tick(
        ax.figure.colorbar(mesh, ax=ax, label=literal(field.label), extend=extend).ax.yaxis
    )
    crossed = [limit for limit in field.limits if mean.min() < limit < mean.max()]
    if not crossed:
        return []
    ax.contour(*cut.outline(mean), levels=crossed, colors=RED, linestyles="dashed").set_gid("limit")
    return [("limit", Line2D([], [], color=RED, linestyle="dashed"))]


def _mark_plane(ax: Axes, cut: Slice, marks: PointMarks, chance: Floats) -> Legend:
    def places(sites: Floats) -> list[Floats]:
        return [axis.place(sites[:, axis.index]) for axis in cut.axes]

    legend: Legend = []
    if (chance < 0.5).any():
        ax.contourf(
            *cut.outline(chance),
            levels=[-1, 0.5],
            colors=[(1, 1, 1, 0.4)],
            hatches=[_HATCH],
        ).set(edgecolor=GREY, linewidth=0, gid=_UNLIKELY)
        legend.append((_UNLIKELY, Patch(facecolor="white", edgecolor=INK, hatch=_HATCH)))
    x, y = places(marks.sites)
    legend += _draw_runs(ax, cut, marks, x, y, sideways=False)
    for mark, point in [(RECOMMENDED, marks.recommended), (NEXT, marks.next)]:
        if cut.shows(point).any():
            legend += mark.draw(ax, *places(point), faint=not cut.near(point)[0])
    return legend


def _draw_runs(
    ax: Axes, cut: Slice, marks: PointMarks, x: Floats, y: Floats, sideways: bool
) -> Legend:
    shown, near = cut.shows(marks.sites), cut.near(marks.sites)
    draw = partial(marks.draw, ax, x, y, sideways=sideways)
    return draw(shown & near) + draw(shown & ~near, faint=True)


def _draw_excluded(ax: Axes, cut: Slice, sideways: bool) -> Legend:
    """Grey where a known constraint rules points out."""
    excluded = np.isnan(cut.fill(0.0))
    if not excluded.any():
        return []
    label, edges = "not allowed", cut.axes[0].edges
    if len(cut.axes) == 2:
        ax.set_facecolor(_EXCLUDED)
    else:
        span = ax.axhspan if sideways else ax.axvspan
        for start, end in np.flatnonzero(np.diff(np.pad(excluded, 1))).reshape(-1, 2):
            span(edges[start], edges[end], color=_EXCLUDED, lw=0, zorder=0.4, gid=label)
    return [(label, Patch(color=_EXCLUDED))]
