import io

import matplotlib.pyplot as plt
import numpy as np
import pytest

import krigo as kg
from krigo.plots.optimize.scale import ValueScale

BOX = {"x": (-5.0, 5.0), "y": (-5.0, 5.0)}


def told(function, space, goal=None, runs=25):
    """A result from scattered runs, which does not depend on how points are chosen."""
    study = kg.Study(space, goal or kg.Minimize(deterministic=True), seed=0)
    for number, x in enumerate(study.space.spread(runs, np.random.default_rng(0))):
        params = study.space.decode_point(x)
        study.add(params, function(**params), seconds=1.0 + number % 3)
    return study.result()


def drawn(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def points(ax, gid):
    return np.vstack([np.empty((0, 2)), *(line.get_xydata() for line in drawn(ax, gid))])


def legend(figure):
    return {text.get_text() for text in figure.legends[0].get_texts()}


def render(figure):
    figure.savefig(io.BytesIO(), dpi=30)


@pytest.fixture(scope="module")
def beam():
    """Maximised, with a limit, a known constraint, failures and penalties."""

    def run(x, y):
        value = -1e308 if y < -3.5 else 50 - (x - 2) ** 2 - (y - 2) ** 2
        return None if x > 3.5 else {"value": value, "stress": x + y}

    goal = kg.Maximize(limits={"stress": (None, 2)}, deterministic=True)
    return told(run, kg.Space(BOX, [lambda x, y: y - x < 7]), goal, runs=35)


@pytest.fixture(scope="module")
def valley():
    return told(lambda x, y: 100 * (y - x * x) ** 2 + (1 - x) ** 2, BOX)


def test_a_line_is_the_model_through_the_recommended_point(beam):
    (ax,) = beam.plot(variables="y").axes
    y, mean = points(ax, "mean").T
    expected = beam.predict({"x": np.full(len(y), beam.params["x"]), "y": y})["mean"]
    allowed = y - beam.params["x"] < 7
    np.testing.assert_allclose(mean[allowed], expected[allowed], rtol=1e-6)
    assert np.isnan(mean[~allowed]).all()
    np.testing.assert_allclose(points(ax, "recommended"), [[beam.params["y"], beam.value]], 1e-3)
    assert points(ax, "next point")[0, 0] == pytest.approx(beam.next_point["y"])
    assert f"x = {beam.params['x']:.4g}" in ax.get_title("left")


def test_a_plane_marks_each_run_by_its_fate_and_hatches_the_infeasible_part(beam):
    figure = beam.plot()
    ax, runs = figure.axes[0], beam.trials
    failed = runs["x"] > 3.5
    penalty = ~failed & (runs["y"] < -3.5)
    over = ~failed & ~penalty & (runs["stress"] > 2)
    fates = {"failed run": failed, "penalty": penalty, "infeasible run": over}
    for gid, rows in {**fates, "run": ~(failed | penalty | over)}.items():
        assert rows.any()
        np.testing.assert_allclose(points(ax, gid), runs.loc[rows, ["x", "y"]], atol=1e-9)
    (region,) = drawn(ax, "probably infeasible")[0].get_paths()
    assert region.contains_point((2.5, 3.0))
    assert not region.contains_point((-1.0, 0.0))
    assert {"not allowed", "recommended", "next point"} <= legend(figure)
    render(figure)


def test_limits_show_each_output_with_its_limit_and_the_chance_of_all(beam):
    stress, chance = beam.plot("limits", at={"x": 1.0}).axes
    y, mean = points(stress, "mean").T
    np.testing.assert_allclose(mean, 1 + y, atol=0.05)
    assert points(stress, "limit")[0, 1] == 2
    assert np.interp([0, 2], *points(chance, "mean").T).round().tolist() == [1, 0]
    (contour,) = drawn(beam.plot("limits", output="stress").axes[0], "limit")
    np.testing.assert_allclose(contour.get_paths()[0].vertices.sum(axis=1), 2, atol=0.1)


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        ("acquisition", "acquisition"),
        ("failure", "predict_failure"),
        ("run-time", "predict_seconds"),
    ],
)
def test_other_models_are_drawn_as_predicted(beam, kind, method):
    x, curve = points(beam.plot(kind, at={"y": 0.0}).axes[0], "mean").T
    np.testing.assert_allclose(curve, getattr(beam, method)({"x": x, "y": 0 * x}), 1e-5, 1e-9)


def test_penalties_and_failures_stay_off_the_scale_of_values(beam):
    figure = beam.plot("values")
    (ax,), values = figure.axes, beam.trials["value"]
    assert list(points(ax, "penalty")[:, 0]) == list(np.flatnonzero(values < -1e300) + 1)
    assert list(points(ax, "failed run")[:, 0]) == list(np.flatnonzero(values.isna()) + 1)
    assert points(ax, "run")[:, 1].max() == beam.value
    assert -100 < ax.get_ylim()[0] < values[values > -1e300].min()
    render(figure)


def test_progress_and_times_follow_the_runs(valley):
    (ax,) = valley.plot("progress").axes
    np.testing.assert_allclose(points(ax, "best observed")[:, 1], valley.trials["value"].cummin())
    assert points(ax, "best estimated")[-1, 1] == valley.value
    seconds = 1.0 + np.arange(25) % 3
    np.testing.assert_allclose(points(valley.plot("seconds").axes[0], "run")[:, 1], seconds)
    np.testing.assert_allclose(
        points(valley.plot("elapsed").axes[0], "in runs")[:, 1], seconds.cumsum()
    )


def test_noise_is_drawn_around_the_model():
    rng, goal = np.random.default_rng(0), kg.Minimize(model=kg.GP(noise_sd=0.2))
    (ax,) = told(lambda x: x + rng.normal(0, 0.2), {"x": (0.0, 1.0)}, goal, runs=8).plot().axes
    gaps = points(ax, "noise")[:, 1].reshape(2, -1) - points(ax, "mean")[:, 1]
    np.testing.assert_allclose(gaps.T - [-0.2, 0.2], 0, atol=1e-3)


def test_importance_and_fit(valley):
    (ax,) = valley.plot("importance").axes
    assert [label.get_text() for label in ax.get_yticklabels()] == ["x", "y"]
    assert [bar.get_width() for bar in ax.patches] == list(valley.importance)
    (ax,) = valley.plot("fit").axes
    shown = np.vstack([points(ax, "run"), points(ax, "over 3 sd off")])
    expected = valley.leave_one_out().sort_values("value")[["value", "predicted"]]
    np.testing.assert_allclose(shown[shown[:, 0].argsort()], expected)


def test_a_heavy_tail_leaves_room_for_the_good_values(valley):
    (mesh,) = drawn(valley.plot().axes[0], "mean")
    assert 0.3 < np.median(mesh.norm(mesh.get_array()).compressed()) < 0.8


@pytest.mark.parametrize(("offset", "sign"), [(0, 1), (1e9, 1), (3, -1)])
def test_a_value_scale_spreads_decades_evenly_and_labels_them_truly(offset, sign):
    values = offset + sign * np.logspace(0, 5, 11)
    ax = plt.subplot()
    ValueScale.of(values, "low" if sign > 0 else "high").format_axis(ax)
    heights = (ax.transScale + ax.transLimits).transform(np.c_[0 * values, values])[:, 1]
    assert np.abs(np.diff(heights)).min() > 0.05
    labels = [float(label.get_text().replace("−", "-")) for label in ax.get_yticklabels()]
    assert len(labels) >= 4
    np.testing.assert_allclose(labels, ax.get_yticks(), rtol=1e-13)
    assert ValueScale.of(np.linspace(0, 1, 50) ** 2).unit is None


def test_every_kind_of_variable_gets_a_panel_and_keeps_its_name():
    space = {
        r"rate $\r$": kg.Real(1e-4, 1.0, log=True),
        "kernel": ["rbf", "poly"],
        "degree": kg.Integer(2, 5, when={"kernel": ["poly"]}),
    }
    goal = kg.Minimize(objective=r"$\loss$", limits={"_size": (None, 9)}, deterministic=True)
    best = told(
        lambda **v: {r"$\loss$": v[r"rate $\r$"] + (v["degree"] or 0), "_size": 7.0},
        space,
        goal,
        runs=12,
    )
    figure = best.plot()
    rate, kernel, degree = figure.axes
    assert (rate.get_xscale(), rate.get_xlabel()) == ("log", r"rate \$\r\$")
    assert [label.get_text() for label in kernel.get_xticklabels()] == ["rbf", "poly"]
    assert degree.get_title() == "with kernel = poly"
    assert not drawn(degree, "recommended")
    runs = np.vstack([points(degree, "run"), points(degree, "faint run")])
    assert len(runs) == (best.trials["kernel"] == "poly").sum()
    render(figure)
    assert set(points(best.plot("limits", variables="kernel").axes[0], "run")[:, 1]) == {7.0}


@pytest.mark.parametrize("part", [(0.0, 100.0), kg.Integer(0, 100, step=5)])
def test_the_other_parts_of_a_mixture_make_up_its_total(part):
    total = kg.Linear(dict.fromkeys("abc", 1), equals=100)
    mixture = kg.Space(dict.fromkeys("abc", part), [total])
    best = told(lambda a, b, c: (a - 20) ** 2 + (b - 50) ** 2, mixture, runs=15)
    assert all(np.isfinite(points(ax, "mean")).all() for ax in best.plot().axes)
    (mesh,) = drawn(best.plot(variables=["a", "b"]).axes[0], "mean")
    assert mesh.get_array().mask.mean() == pytest.approx(0.5, abs=0.03)
    # With c held, a and b have only a line between them.
    along_a, _ = best.plot(at={"c": 30}).axes
    a, mean = points(along_a, "mean").T
    assert a[np.nanargmin(mean)] == pytest.approx(20, abs=5)
    assert np.isnan(mean[a > 73]).all()


def test_without_a_feasible_point_the_model_is_drawn_and_says_so():
    goal = kg.Minimize(limits={"g": (None, 0)})
    best = told(lambda x: {"value": x, "g": 2 + x}, {"x": (0.0, 1.0)}, goal, runs=6)
    (ax,) = best.plot().axes
    assert ax.get_title("left") == "no feasible point yet"
    assert len(points(ax, "infeasible run")) == 6
    assert not drawn(ax, "recommended")
    with pytest.raises(ValueError, match="no run is feasible yet"):
        best.plot("progress")


def test_with_only_failures_the_values_are_drawn_and_the_model_refused():
    best = told(lambda x, y: None if x > 0 else 1e308, BOX, runs=4)
    assert legend(best.plot("values")) == {"failed run", "penalty"}
    with pytest.raises(ValueError, match="no run has given a value"):
        best.plot()


def test_a_given_panel_is_the_only_one_used(beam):
    figure, (ax, other) = plt.subplots(2)
    assert beam.plot("limits", variables="x", ax=ax) is figure
    assert ax.get_ylabel() == "stress"
    assert not other.lines
    assert plt.get_fignums() == [figure.number]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "surface"}, "kind must be"),
        ({"kind": "limits"}, "no output has limits"),
        ({"output": "stress"}, "is for the kind 'limits'"),
        ({"kind": "values", "variables": "x"}, "not 'values'"),
        ({"variables": "z"}, "unknown variable 'z'"),
        ({"at": {"x": 9.0}}, "outside its bounds"),
    ],
)
def test_a_wrong_request_is_explained_and_leaves_no_figure(valley, options, message):
    with pytest.raises(ValueError, match=message):
        valley.plot(**options)
    assert not plt.get_fignums()
