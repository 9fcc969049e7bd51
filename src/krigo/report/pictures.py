"""The pictures of a report, drawn by the results' own plots."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import singledispatch
from itertools import combinations
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import Collection
from matplotlib.lines import Line2D

from krigo.calibration import Fit
from krigo.optimize import Decisions, Front, Optimum, Response
from krigo.optimize.modelled import ModelledResult
from krigo.plots.ranking.contest import decisive_inputs
from krigo.plots.slices import View
from krigo.ranking import Ranking, Selection
from krigo.report.content import Picture, Section
from krigo.study.result import Result
from krigo.study.words import free_names, named

_MOST_PANELS = 6
_MOST_MARKS = 300  # beyond which a bitmap is smaller
_MOST_IN_TITLE = 8
_COARSE = 11  # points along an axis, to test a slice
_LOW = 3.0  # inches, for a simple curve
# Text is left to the browser, which has fonts for every script. The salt makes the ids repeatable.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "krigo"}
_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_Drawn = Optimum | Decisions | Front | Ranking | Selection | Fit | Response


class _Request(NamedTuple):
    kind: str
    caption: str
    variables: Sequence[str] | None = None
    height: float | None = None  # in inches


_FIT = _Request("fit", "The nearer the points lie to the line, the better the model predicts.")


@singledispatch
def pictures_of(result: Result) -> list[Section]:
    """For a result that has a model or an answer."""
    raise TypeError(f"there are no pictures of {type(result)}")


@pictures_of.register
def _of_front(front: Front) -> list[Section]:
    requests = [
        _Request(
            "front",
            "Each run's results. A best trade-off is one that no other beats in every objective.",
        ),
        _Request(
            "progress",
            "How much the best trade-offs cover. It levels off as gains become rare.",
            height=_LOW,
        ),
    ]
    names = _most_important(front)
    centre = "compromise" if front.has_answer else "trial likeliest to be feasible"
    caption = f"What the model expects of each measured objective, around the {centre}."
    model = [_Request("model", caption, names)]
    if len(names) > 2 and (pair := _pair_to_map(front, names)):
        first = front.heading(front.objective)
        caption = f"The same over {named(front, pair)}, which matter most for {first}."
        model.append(_Request("model", caption, pair))
    return [_section(front, "The trade-off", requests), _section(front, "The model", model)]


@pictures_of.register
def _of_optimum(optimum: Optimum) -> list[Section]:
    name, free, found = (
        optimum.heading(optimum.objective),
        free_names(optimum.space),
        optimum.params is not None,
    )
    progress = [_Request("values", "The result of each trial, in order.", height=_LOW)]
    if found:
        caption = f"The best {name} so far. A long level stretch means that gains have become rare."
        progress.insert(0, _Request("progress", caption, height=_LOW))

    model, variables, held = [], None, ""
    centre = "recommended settings" if found else "trial likeliest to be feasible"
    if len(free) > 1:
        caption = f"Which variables matter most for {name}, by the model."
        model.append(_Request("importance", caption, height=min(0.9 + 0.3 * len(free), 5.5)))
    if len(free) > 2:
        variables = _most_important(optimum)
        held = f" Each panel moves one variable away from the {centre}."
        held += f" These {len(variables)} of {len(free)} matter most." * (
            len(free) > len(variables)
        )
    model.insert(0, _Request("model", f"What the model expects of {name}.{held}", variables))
    if variables and (pair := _pair_to_map(optimum, variables)):
        caption = f"What it expects over {named(optimum, pair)}, which matter most."
        model.append(_Request("model", f"{caption} The others are as in the {centre}.", pair))
    if limited := [name for name in optimum.limits if name not in optimum.known_outputs]:
        caption = f"What it expects of {named(optimum, limited)}, and where all limits are met."
        model.append(_Request("limits", caption, variables and variables[:3]))
    if (optimum.trials["status"] == "failed").any():
        model.append(_Request("failure", "Where trials are likely to fail.", variables))

    return [
        _section(optimum, "Progress", progress),
        _section(optimum, "The model", model),
        _section(optimum, "How well the model predicts", [_FIT]),
    ]


def _most_important(result: ModelledResult) -> list[str]:
    free = free_names(result.space)
    return [str(name) for name in result.importance.index if name in free][:_MOST_PANELS]


def _pair_to_map(result: Result, names: Sequence[str]) -> list[str]:
    """The first two that span a plane. The one with more text in its labels goes down the side."""
    space, sites = result.space, result.space.encode(result.trials)
    for pair in sorted(combinations(names, 2), key=lambda pair: names.index(pair[1])):
        with suppress(ValueError):  # they are never active together
            axes = View(space, pair, {}, sites, plane_resolution=_COARSE).slices()[0].axes
            if len(axes) == 2:
                return [axis.name for axis in sorted(axes, key=lambda a: len("".join(a.labels)))]
    return []


@pictures_of.register
def _of_decisions(result: Decisions) -> list[Section]:
    requests = [
        _Request("decision", "The best decision, and those that may yet prove as good."),
        _Request(
            "value",
            f"What {result.heading(result.objective)} is expected to be under the best decision.",
        ),
    ]
    return [
        _section(result, "The decisions", requests),
        _section(result, "How well the model predicts", [_FIT]),
    ]


@pictures_of.register
def _of_ranking(ranking: Ranking) -> list[Section]:
    free = free_names(ranking.space)
    means = "Each alternative's mean. The strip along the foot shows the winner."
    gaps = "How much worse each alternative is than the one chosen."
    gaps += " One below zero is better, but may break a limit." * bool(ranking.limits)
    if len(free) > 2:
        variables = decisive_inputs(ranking)
        held = "The other inputs are held where the main rival can win."
        caption = f"The winner over the two inputs that matter most for it. {held}"
        maps = [
            _Request("map", caption, _pair_to_map(ranking, variables) or variables[:1]),
            _Request("gap", f"{gaps} The strip along the foot shows the winner. {held}", variables),
        ]
    else:
        maps = [_Request("map", "The winner at each input." if len(free) == 2 else means)]
    if len(free) == 1:
        maps.append(_Request("gap", gaps))
    loss = _Request(
        "loss", "How the expected loss changed as samples came in. Lower is surer.", height=_LOW
    )
    fit = _Request("fit", "Predicted from the others, nine sites in ten should lie in the shade.")
    return [
        _section(ranking, "The map of winners", maps),
        # The rows of a log came in no order of krigo's.
        *([] if ranking.is_log else [_section(ranking, "Progress", [loss])]),
        _section(ranking, "How well the model predicts", [fit]),
    ]


@pictures_of.register
def _of_selection(selection: Selection) -> list[Section]:
    caption = "The alternatives with the greatest chance of being best."
    return [_section(selection, "The contenders", [_Request("contenders", caption)])]


@pictures_of.register
def _of_fit(fit: Fit) -> list[Section]:
    curves = _Request("fit", "The data, and the model's outputs under the best fit.")
    pairs = _Request("pairs", "Likely values. Along a slanted cloud, one makes up for another.")
    progress = _Request("progress", "High runs late on are searches for other fits.", height=_LOW)
    return [
        replace(_section(fit, "The fit", [curves]), shows_fit=False),
        _section(fit, "The parameters", [pairs]),
        _section(fit, "Progress", [progress]),
    ]


@pictures_of.register
def _of_response(response: Response) -> list[Section]:
    name, names = response.heading(response.objective), _most_important(response)
    centre = "the most typical run that broke a limit" if response.limits else "typical inputs"
    model = [_Request("model", f"What the model expects of {name}, around {centre}.", names)]
    if len(names) > 2 and (pair := _pair_to_map(response, names)):
        model.append(
            _Request("model", f"The same over {named(response, pair)}, which matter most.", pair)
        )
    spread = [_Request("distribution", f"How {name} varies over the inputs.", height=_LOW)]
    if len(names) > 1 and response.has_independent_inputs:
        spread.append(_Request("sobol", f"Which variables matter most for {name}."))
    return [
        _section(response, "The response", model),
        _section(response, "What matters", spread),
        _section(response, "How well the model predicts", [_FIT]),
    ]


def _section(result: _Drawn, title: str, requests: Sequence[_Request]) -> Section:
    pictures, notes = [], []
    for request in requests:
        try:
            pictures.append(Picture(request.caption, _draw(result, request)))
        except ValueError as refusal:  # such as a slice without a feasible point
            notes.append(f"The {request.kind} picture is left out: {refusal}.")
    return Section(title, pictures, notes, any(request.kind == "fit" for request in requests))


def _draw(result: _Drawn, request: _Request) -> bytes:
    options: dict[str, Any] = {"variables": request.variables} if request.variables else {}
    with _off_screen():
        figure = result.plot(request.kind, **options)
        if request.height:
            figure.set_figheight(request.height)
        if request.variables and len(result.space.names) > _MOST_IN_TITLE:
            # A list of where all the others are held would crowd out the panels.
            figure.suptitle("")
            figure.axes[0].set_title("", loc="left")
        for marks in figure.findobj(Collection):
            if np.size(marks.get_offsets()) > 2 * _MOST_MARKS:
                marks.set_rasterized(True)
        for line in figure.findobj(Line2D):
            if line.get_marker() != "None" and np.size(line.get_xdata()) > _MOST_MARKS:
                line.set_rasterized(True)
        file = io.BytesIO()
        figure.savefig(file, format="svg", dpi=150, metadata={"Date": None})
    return _NOT_XML.sub(b" ", file.getvalue())


@contextmanager
def _off_screen() -> Iterator[None]:
    """Draw in the report's own style, show no window, and close what was opened."""
    before = set(plt.get_fignums())
    with plt.ioff(), plt.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        try:
            yield
        finally:
            for number in set(plt.get_fignums()) - before:
                plt.close(number)
