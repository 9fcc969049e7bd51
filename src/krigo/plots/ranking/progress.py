"""How a ranking went: where it sampled in turn, and how its expected loss fell."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from krigo.plots.axis import Axis
from krigo.plots.canvas import Canvas, Legend
from krigo.plots.palette import INK, looks
from krigo.plots.ranking.samples import Samples
from krigo.ranking import Ranking


def plot_order(
    ranking: Ranking, names: Sequence[str], samples: Samples, ax: Axes | None
) -> tuple[Canvas, Legend]:
    canvas = Canvas.grid(len(names), sharex=True) if ax is None else Canvas.single(ax)
    styles = looks(ranking.alternatives)
    spent = samples.replicates.cumsum()
    active = ranking.space.active(samples.sites)
    for panel, variable in zip(canvas.panels, names, strict=False):
        axis = Axis(ranking.space, variable, resolution=2)
        axis.dress(panel, "y")
        places = axis.place(samples.sites[:, axis.index])
        for name, look in styles.items():
            rows = active[:, axis.index] & (samples.alternatives == name)
            samples.scatter(panel, spent, places, rows, look)
        _count_samples(panel)
    return canvas, [(name, look.key(line=False)) for name, look in styles.items()]


def plot_loss(ranking: Ranking, ax: Axes | None) -> Canvas:
    trace = ranking.loss_trace()
    canvas = Canvas.single(ax)
    (panel,) = canvas.panels
    loss = trace["expected_loss"]
    panel.plot(trace["samples"], loss, color=INK, marker="o", markersize=3, linewidth=1.2)
    if loss.min() > 0:
        panel.set_yscale("log")
    panel.set_ylabel("expected loss")
    panel.grid(axis="y", which="both", alpha=0.25)
    _count_samples(panel)
    return canvas


def _count_samples(ax: Axes) -> None:
    ax.set_xlabel("samples")
    ax.set_xlim(left=0, auto=None)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 2.5, 5, 10]))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
