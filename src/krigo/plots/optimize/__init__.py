"""The pictures of an optimization."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from krigo.checks import check_choice
from krigo.optimize import Optimum
from krigo.plots.optimize import charts, models
from krigo.plots.optimize.marks import Marks
from krigo.plots.optimize.models import plot_fields
from krigo.plots.slices import View

_MODELS = {
    "model": models.objective,
    "acquisition": models.acquisition,
    "limits": models.limits,
    "failure": models.failure,
    "run-time": models.run_time,
}
_CHARTS = {
    "values": charts.plot_values,
    "seconds": charts.plot_seconds,
    "progress": charts.plot_progress,
    "elapsed": charts.plot_elapsed,
}


def plot_optimum(
    optimum: Optimum,
    kind: str = "model",
    *,
    variables: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    output: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw an optimization, and return the figure.

    Args:
        optimum: What `krigo.minimize` or `krigo.maximize` returned.
        kind: A model over the variables: "model" (the objective's), "acquisition", "limits",
            "failure" or "run-time". The search, run by run: "values", "seconds", "progress" or
            "elapsed". Or a check on the objective's model: "importance" or "fit".
        variables: The variables to draw a model over. By default, the one or two that `at`
            leaves open, or else all. More than two get a panel each.
        at: Where to hold the others. The default is the recommended point, or while there is
            none, the run that is likeliest to be feasible.
        output: The one output that "limits" shows. The default is all of them.
        ax: A panel to draw on instead of a new figure. It gets the first two variables, and the
            first output.
    """
    check_choice("kind", kind, [*_MODELS, *_CHARTS, *charts.MODEL_CHARTS])
    if output is not None and kind != "limits":
        raise ValueError(f"`output` is for the kind 'limits', not for {kind!r}")
    if kind not in _MODELS and (variables is not None or at is not None):
        raise ValueError(f"`variables` and `at` are for the kinds {list(_MODELS)}, not {kind!r}")
    marks = Marks(optimum)
    if kind in charts.MODEL_CHARTS:
        canvas, legend = charts.MODEL_CHARTS[kind](optimum, ax)
    elif kind in _CHARTS:
        canvas, legend = _CHARTS[kind](marks, ax)
    else:
        shown = _MODELS[kind](marks) if output is None else [models.limit(marks, output)]
        view = View(
            optimum.space,
            variables,
            at or {},
            marks.sites[:0],
            marks.centre,
            headings=optimum.headings,
        )
        slices = view.slices(single=ax is not None)
        canvas, legend = plot_fields(shown if ax is None else shown[:1], slices, marks, ax)
    if legend:
        canvas.legend(legend)
    return canvas.figure
