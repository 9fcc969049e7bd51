"""The text, the JSON, the notebook's view and the page all say the same."""

import json
import subprocess
import sys

import numpy as np
import pytest

import krigo as kg
from krigo.cli.status import status_data, status_in_words, to_json

LINE = {"x": (0.0, 1.0)}
LIMITS = {"load": (None, 0.8)}
RANKING = "expected_loss error_probability samples"
# A space, a goal, and the attributes that the JSON has under their own names.
KINDS = {
    "ranking": (LINE, kg.Rank(["a", "b"]), RANKING),
    "limits": (LINE, kg.Rank(["a", "b"], limits=LIMITS), f"{RANKING} break_probability"),
    "selection": ({}, kg.Rank(["a", "b"]), f"{RANKING} best"),
    "optimum": (LINE, kg.Minimize(limits=LIMITS), "expected_loss params value"),
    "contexts": (
        LINE,
        kg.Minimize(context={"z": (0.0, 1.0)}, limits=LIMITS),
        "expected_loss value decided_share break_probability",
    ),
    "front": (LINE, kg.Pareto(objectives={"value": "min", "load": "max"}), "hypervolume"),
}


def study_of(kind, rows):
    space, goal, _ = KINDS[kind]
    study, rng = kg.Study(space, goal, seed=0), np.random.default_rng(0)
    for x in np.linspace(0, 1, rows):
        point = {name: x if name == "x" else rng.random() for name in study.space.names}
        if isinstance(goal, kg.Rank):
            for name, mean in {"a": x, "b": 3 - 3 * x if space else 90}.items():
                study.add(point, {"value": rng.normal(mean, 0.1), "load": x}, name)
        else:
            study.add(point, {"value": x, "load": x})
    return study


def wording(summary):
    """Each sentence, figure and row, as every view must have it."""
    rows = [summary.table.header, *summary.table.rows] if summary.table else []
    said = [summary.question, summary.state, summary.headline, summary.certainty]
    said += [*summary.cautions, *map(" ".join, rows), str(summary.check or "")]
    return [" ".join(text.split()) for text in said]


@pytest.mark.parametrize("rows", [0, 16])
@pytest.mark.parametrize("kind", KINDS)
def test_the_text_the_json_and_the_page_agree(kind, rows, read, reported, draw_only):
    draw_only()
    study = study_of(kind, rows)
    result = study.result()
    data = json.loads(to_json(status_data(study, result)))
    text = " ".join(repr(result).split())
    pages = read(result._repr_html_()).text, reported(result).text

    assert status_in_words(study, result).startswith(repr(result))
    assert data["cautions"] == result.cautions
    assert bool(data["figures"]) == result.has_answer == bool(rows)
    for said in [*wording(result.summary), data["headline"], *data["cautions"]]:
        assert all(said in view for view in (text, *pages)), said
    for figure in data["figures"]:
        assert "{label}: {text} ({detail})".format(**figure) in text
        assert all("{label} {text} {detail}".format(**figure) in page for page in pages)
    assert ("model_check" in data) == (kind != "selection")
    for name in KINDS[kind][2].split():
        assert data[name] == getattr(result, name) if rows else data[name] in (None, 0)
    if rows and kind != "front":
        values = {figure["label"]: figure["value"] for figure in data["figures"]}
        assert values["Expected loss"] == result.expected_loss


def test_a_policy_prints_what_a_notebook_shows(read):
    problem = kg.Control(
        dates=2,
        start={"stock": 1.0},
        actions=["keep", "sell"],
        shocks=lambda t, paths, rng: rng.standard_normal(paths),
        step=lambda t, state, action, shock: (shock + (action == "sell"), state),
    )
    policy = kg.solve(problem, budget=20_000, seed=0)
    cell = read(policy._repr_html_()).text.replace("How sure is this? ", "")
    assert " ".join(repr(policy).split()) == cell
    assert "At date 0, sell." in cell


def test_an_answer_at_an_edge_is_a_caution():
    assert "edge of the range of x" in study_of("optimum", 16).result().cautions[-1]


def test_a_choice_beyond_doubt_is_not_called_certain():
    text = repr(study_of("selection", 16).result())
    assert "Chance of a wrong choice: under 0.1%" in text
    assert "Expected loss: almost 0" in text


def test_printing_loads_neither_jinja_nor_matplotlib():
    script = (
        "import sys, krigo as kg\n"
        "print(kg.minimize(lambda x: x, {'x': (0.0, 1.0)}, budget=3))\n"
        "print(kg.rank({'a': lambda x: x, 'b': lambda x: -x}, {'x': (0.0, 1.0)}, budget=12))\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "krigo.study.summary" in loaded
    assert not {"jinja2", "matplotlib"} & {*loaded}


def test_fifty_settings_are_in_the_table_and_not_in_the_headline(rng):
    names = [f"x{i}" for i in range(50)]
    study = kg.Study(dict.fromkeys(names, (0.0, 1.0)), kg.Minimize(deterministic=True), seed=0)
    for x in rng.random((5, 50)):
        study.add(dict(zip(names, x, strict=True)), x.sum())
    summary = study.result().summary
    assert summary.headline.startswith("The best settings found give value = ")
    assert [row[0] for row in summary.table.rows] == names
