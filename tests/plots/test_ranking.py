import io
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.collections import PathCollection
from matplotlib.contour import ContourSet
from scipy.stats import norm

import krigo as kg
from krigo.plots.canvas import series_styles
from krigo.plots.ranking.maps import plot_against_truth
from krigo.problems import five_surfaces, toy

KINDS = ["map", "score", "order", "loss"]


def marks(ax):
    return [np.asarray(c.get_offsets()) for c in ax.collections if isinstance(c, PathCollection)]


def covered(ax, gid, points):
    """Which points a filled contour covers. Its holes are polygons too, so parity decides."""
    (contours,) = (c for c in ax.collections if c.get_gid() == gid)
    (path,) = contours.get_paths()
    rings = [type(path)(ring) for ring in path.to_polygons()]
    return sum(ring.contains_points(points).astype(int) for ring in rings) % 2 == 1


def shown_text(figure):
    svg = io.StringIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg, format="svg")
    return {text.strip() for text in ElementTree.fromstring(svg.getvalue()).itertext()}


def test_a_line_shows_the_means_bands_samples_and_local_loss(line):
    top, bottom = line.plot().axes
    x = top.lines[0].get_xdata()
    prediction = line.predict({"x": x})
    assert (x[0], x[-1]) == (0, 1)
    for k, name in enumerate(line.alternatives):
        mean, sd = prediction[name, "mean"], prediction[name, "sd"]
        np.testing.assert_allclose(top.lines[k].get_ydata(), mean)
        band = top.collections[2 * k].get_paths()[0].vertices[:, 1]
        assert band.max() == pytest.approx((mean + norm.ppf(0.95) * sd).max())
        own = line.trials[line.trials["alternative"] == name]
        np.testing.assert_allclose(marks(top)[k], own[["x", "value"]])
    np.testing.assert_allclose(bottom.lines[0].get_ydata(), line.local_loss({"x": x}))


def test_the_strip_beneath_a_line_names_the_winner(line):
    strips = line.plot().axes[0].patches
    assert sum(strip.get_width() for strip in strips) == pytest.approx(1)
    for strip in strips:
        inside = strip.get_x() + strip.get_width() * np.array([0.1, 0.5, 0.9])
        assert set(line.choose({"x": inside})) == {strip.get_gid()}


def test_a_plane_shows_the_winners_the_doubt_and_the_samples(plane):
    (ax,) = plane.plot().axes
    xy = np.random.default_rng(0).uniform(-2, 2, (500, 2))
    points = {"x": xy[:, 0], "y": xy[:, 1]}
    chosen = plane.choose(points)
    for name in set(chosen):
        assert (covered(ax, f"region {name}", xy) == (chosen == name)).mean() > 0.99
    doubtful = plane.probabilities(points).max(axis=1) < 0.95
    assert (covered(ax, "doubt", xy) == doubtful).mean() > 0.98
    for name, drawn in zip(plane.alternatives, marks(ax), strict=True):
        own = plane.trials[plane.trials["alternative"] == name]
        np.testing.assert_allclose(drawn, own[["x", "y"]], atol=1e-12)
    assert {label.get_text() for label in ax.texts} >= {"dome", "bowl"}
    for label in ax.texts:
        x, y = label.get_position()
        assert plane.choose({"x": [x], "y": [y]})[0] == label.get_text()


def test_a_map_of_highest_means_is_blank_where_infeasible():
    space = kg.Space({"x": (0, 1), "n": kg.Integer(0, 3)}, constraints=[lambda x, n: x * n <= 2])
    simulators = {"up": lambda x, n, rng: rng.normal(x, 0.01), "level": lambda x, n: 0.4}
    (ax,) = kg.rank(simulators, space, budget=60, maximize=True, seed=0).plot().axes
    points = [(0.1, 1), (0.9, 1), (0.9, 2.4), (0.9, 2.6), (0.6, 3.4)]
    assert covered(ax, "region up", points).tolist() == [False, True, True, False, True]
    assert covered(ax, "region level", points).tolist() == [True, False, False, False, False]


def test_a_slice_passes_through_the_point_asked_for(plane):
    top, bottom = plane.plot(at={"x": 1.0}).axes
    y, drawn = top.lines[1].get_data()
    np.testing.assert_allclose(drawn, plane.predict({"x": 1.0, "y": y})["bowl", "mean"])
    assert bottom.get_xlabel() == "y"
    assert top.figure.get_suptitle() == "at x = 1"


def test_many_variables_get_a_panel_each_and_names_show_as_typed(mixed):
    figure = mixed.plot()
    assert [ax.get_xscale() for ax in figure.axes] == ["log", "linear", "linear", "linear"]
    typed = {"_x", r"cost $\a$", "rate $r$", r"$\poly$", r"with kernel = $\poly$"}
    assert typed <= shown_text(figure)
    point = {"rate $r$": 0.01, "depth": range(1, 7), "kernel": "rbf", "fixed": 3.0}
    drawn = figure.axes[1].lines[0].get_ydata()
    np.testing.assert_allclose(drawn, mixed.predict(point)["_x", "mean"])


@pytest.mark.parametrize("kind", ["map", "score"])
def test_a_plane_of_choices_and_a_conditional_variable(mixed, kind):
    figure = mixed.plot(kind, variables=["kernel", "degree"], at={"depth": 6})
    assert {"rbf", r"$\poly$", "degree", r"cost $\a$"} <= shown_text(figure)


def test_the_gaps_leave_out_a_variable_that_at_makes_inactive(mixed):
    figure = mixed.plot("gap", at={"kernel": "rbf"})
    assert [ax.get_xlabel() for ax in figure.axes] == [r"rate \$r\$", "depth", "kernel"]


def test_scores_along_a_line(line):
    (ax,) = line.plot("score").axes
    scores = line.scores({"x": ax.lines[0].get_xdata()})
    np.testing.assert_allclose([drawn.get_ydata() for drawn in ax.lines], scores.T)


def test_scores_over_a_plane_share_one_colour_scale(plane):
    *panels, _ = plane.plot("score").axes
    meshes = [panel.collections[0] for panel in panels]
    assert [panel.get_title() for panel in panels] == list(plane.alternatives)
    assert {mesh.norm.vmax for mesh in meshes} == {max(m.get_array().max() for m in meshes)}
    x = np.linspace(-2, 2, meshes[1].get_array().shape[1])
    lowest_row = plane.scores({"x": x, "y": -2.0})["bowl"]
    np.testing.assert_allclose(meshes[1].get_array()[0], lowest_row, atol=1e-12)


def test_a_rule_without_scores_leaves_no_figure():
    ranking = kg.rank(toy().simulators, toy().space, budget=20, rule="uniform", seed=0)
    with pytest.raises(ValueError, match="uniform"):
        ranking.plot("score")
    assert not plt.get_fignums()


def test_the_order_of_sampling(line):
    (ax,) = line.plot("order").axes
    drawn = np.vstack(marks(ax))
    expected = np.column_stack([line.trials["replicates"].cumsum(), line.trials["x"]])
    np.testing.assert_allclose(drawn[drawn[:, 0].argsort()], expected)


def test_the_loss_against_samples(line):
    (ax,) = line.plot("loss").axes
    expected = line.loss_trace()[["samples", "expected_loss"]]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_a_supplied_panel_is_the_only_one_drawn_on(mixed, kind):
    settings = dict(plt.rcParams)
    figure, (other, ax) = plt.subplots(1, 2)
    assert mixed.plot(kind, ax=ax) is figure
    assert ax.has_data()
    assert not other.has_data()
    assert plt.get_fignums() == [figure.number]
    assert dict(plt.rcParams) == settings


def test_an_unknown_kind_is_refused(line):
    with pytest.raises(ValueError, match=r"'map'.*'heat'"):
        line.plot("heat")


def test_twenty_alternatives_all_look_different():
    styles = series_styles([str(k) for k in range(20)]).values()
    assert len({(style.colour, style.dash) for style in styles}) == 20
    assert len({(style.colour, style.marker) for style in styles}) == 20


def test_the_true_means_are_drawn_over_a_line(line):
    x, drawn = plot_against_truth(line, toy().means).axes[0].lines[-2].get_data()
    np.testing.assert_allclose(drawn, toy().means({"x": x})["curve"])


def test_the_true_boundaries_are_where_the_two_lowest_means_tie(plane):
    def means(points):
        return five_surfaces().means(points)[list(plane.alternatives)]

    (ax,) = plot_against_truth(plane, means).axes
    contours = [c for c in ax.collections if isinstance(c, ContourSet)][-2:]
    x, y = np.vstack([c.get_paths()[0].vertices for c in contours]).T
    lowest, second, _ = np.sort(means({"x": x, "y": y}), axis=1).T
    assert len(x) > 100
    assert np.median(second - lowest) < 1e-3
    assert (second - lowest).max() < 0.05  # where three regions meet, a contour cuts the corner


def test_a_paired_ranking_is_drawn_too(lines):
    ranking = kg.rank(lines, {"x": (0.0, 1.0)}, budget=40, paired=True, seed=0)
    for kind in KINDS:
        panel = ranking.plot(kind).axes[0]
        assert panel.lines or panel.collections, kind
