import re
import subprocess

import matplotlib.pyplot as plt
import numpy as np
import pytest

import krigo as kg
from krigo.report.trials import list_optimum

LINE = {"x": (0.0, 1.0)}


def test_an_optimization_has_its_answer_and_every_section(awkward, read):
    page = read(awkward[1].read_text("utf-8"))
    assert "give value = 7." in page.text
    assert "measured in trial 3" in page.text
    assert "13 trials: 12 with a result and 1 failed" in page.text
    assert "Model check: good" in page.text
    assert len(page.pictures) == 5
    assert page.tags.count("tr") == 2 + 6 + 14


def test_users_text_stays_text(awkward, read):
    result, path = awkward
    page, cell = read(path.read_text("utf-8")), read(result._repr_html_())
    assert not {"script", "b", "i"} & {*page.tags, *cell.tags}
    for text in ["<b>角度</b> $a$", '<img src="note.png">', "<script>", "</title><i>wing"]:
        assert text in page.text
    assert "<b>角度</b> $a$" in cell.text
    assert "<b>角度</b> $a$" in page.pictures[2]


def test_a_notebook_gets_the_answer_without_pictures(lines, read):
    ranking = kg.rank(lines, LINE, budget=200, seed=0)
    cell = read(ranking._repr_html_())
    assert f"down is the best choice on {ranking.shares['down']:.0%} of the inputs" in cell.text
    boundary = re.search(r"up 0\.00 to (\S+) .* down \1 to 1\.00", cell.text)
    assert float(boundary[1]) == pytest.approx(0.4, abs=0.08)
    assert not cell.pictures


def test_a_toss_up_is_not_called_a_win(read):
    study = kg.Study(LINE, kg.Rank(["a", "b"]), seed=0)
    for name in "ab":
        study.add({"x": 0.5}, 1.0, name)
    assert "The ranking is not clear yet" in read(study.result()._repr_html_()).text


def test_a_noisy_answer_has_its_interval(rng, read):
    study = kg.Study(LINE, kg.Maximize(deterministic=False), seed=0)
    for x in np.linspace(0, 1, 20):
        study.add({"x": x}, 10 * x + rng.normal(0, 0.3))
    text = read(study.result()._repr_html_()).text
    interval = re.search(r"90% interval: (\S+) to (\S+)", text).groups()
    assert [*map(float, interval)] == pytest.approx(study.result().interval, abs=0.05)
    assert "edge of the range of x" in text


@pytest.mark.parametrize("goal", [kg.Minimize(), kg.Rank(["a", "b"], on_error="drop")])
def test_a_study_without_results_says_why(goal, reported):
    study = kg.Study(LINE, goal, seed=0)
    assert "the study has no results" in reported(study.result()).text
    trials = study.ask(2)
    assert "still pending" in reported(study.result()).text
    for trial in trials:
        study.tell(trial, RuntimeError("no licence"))
    text = reported(study.result()).text
    assert "no trial has succeeded" in text
    assert "2 failed RuntimeError trials 0 and 1" in text


def test_a_ranking_that_lacks_an_alternative_names_it(reported):
    study = kg.Study(LINE, kg.Rank(["a", "b"]), seed=0)
    study.add({"x": 0.5}, 1.0, "a")
    assert "no results for b" in reported(study.result()).text


def test_without_a_feasible_point_the_nearest_miss_is_given(reported):
    study = kg.Study(LINE, kg.Minimize(limits={"stress": (None, 250)}), seed=0)
    for x in (0.0, 0.5, 1.0):
        study.add({"x": x}, {"value": x, "stress": 300 + x})
    text = reported(study.result()).text
    assert "No settings are known to meet all the requirements" in text
    assert "never met; the nearest was 300" in text
    assert text.count("outside limits") == 3


def test_a_paired_ranking_leaves_the_users_figure_alone(lines, reported, draw_only):
    draw_only("fit", "gap")
    own = plt.figure()
    page = reported(kg.rank(lines, LINE, budget=120, paired=True, seed=0))
    assert plt.gcf() is own
    plt.close(own)
    assert "Chance of a wrong choice" in page.text
    assert "down" in page.pictures[-1]


@pytest.mark.parametrize("ranks", [False, True])
def test_of_many_variables_those_that_matter_are_drawn(ranks, rng, reported, draw_only):
    draw_only("gap", "model", "importance")
    names = [f"x{i}" for i in range(10)]
    goal = kg.Rank(["a", "b"]) if ranks else kg.Minimize()
    study = kg.Study(dict.fromkeys(names, (0.0, 1.0)), goal, seed=0)
    for i, x in enumerate(rng.random((30, 10))):
        result = ((x[9] - 0.5) * (-1) ** i, "ab"[i % 2]) if ranks else (x[9],)
        study.add(dict(zip(names, x, strict=True)), *result)
    drawn = set(reported(study.result()).pictures[1 if ranks else 2]) & set(names)
    assert "x9" in drawn
    assert len(drawn) == (2 if ranks else 6)  # a ranking leaves out those that move nothing


def test_of_many_trials_the_best_and_the_latest_are_listed():
    study = kg.Study(LINE, kg.Maximize(), seed=0)
    study.add_table({"x": np.linspace(0, 1, 1000), "value": -abs(np.arange(1000.0) - 500)})
    table, note = list_optimum(study.result())
    assert "300 of 1,000" in note
    assert (len(table.rows), table.rows[table.marked][0], table.rows[-1][0]) == (300, "500", "999")


def test_a_report_cannot_replace_a_study(tmp_path):
    study = kg.Study(LINE, kg.Minimize(), path=tmp_path / "wing.krigo")
    study.add({"x": 0.5}, 1.0)
    with pytest.raises(ValueError, match=r"must end in \.html"):
        study.result().report(study.path)
    assert len(kg.load(study.path).trials) == 1


def test_a_noisy_limited_output_is_shown_as_the_summary_estimates_it(rng, read):
    study = kg.Study(LINE, kg.Minimize(limits={"load": (None, 0.6)}), seed=0)
    x = np.linspace(0, 1, 15).repeat(2)
    study.add_table({"x": x, "value": -x, "load": rng.normal(x, 0.1)})
    best = study.result()
    (mean, sd), text = best.limited_outputs["load"], read(best._repr_html_()).text
    assert best.deterministic
    assert mean + sd < 0.6
    assert f"load: {mean:.3f} (estimated to ±" in repr(best)
    assert f"{mean:.3f} estimated to ±" in text


def test_a_report_gives_the_kind_of_an_error_and_the_rest_only_on_request(tmp_path, draw_only):
    draw_only()

    def run(x):
        if x > 0.5:
            subprocess.run(["false", "--token=s3cret"], check=True)
        return x

    best, page = (
        kg.minimize(run, {"x": (0.0, 1.0)}, budget=3, initial_points={"x": [0, 1]}),
        tmp_path / "a.html",
    )
    best.report(page)
    text = page.read_text("utf-8")
    assert "subprocess.CalledProcessError" in text
    assert "s3cret" not in text
    assert __file__ not in text
    best.report(page, details=True)
    assert "s3cret" in page.read_text("utf-8")


def test_a_ranking_lists_the_exceptions_to_its_usual_winner(rng, reported, draw_only):
    draw_only()
    study = kg.Study(dict.fromkeys("xyz", (0.0, 1.0)), kg.Rank(["a", "b"]), seed=0, budget=999)
    for x, y, z in rng.random((30, 3)):
        for name, value in {"a": 0.0, "b": 0.7 - y}.items():
            study.add({"x": x, "y": y, "z": z}, rng.normal(value, 0.001), name)
    assert "b y > 0.7 30% a otherwise 70%" in reported(study.result()).text
