import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from typer.testing import CliRunner

import krigo as kg
from krigo.cli import app
from krigo.problems import epidemic


def test_the_demo_reports_what_rank_finds_and_saves_the_map(tmp_path, monkeypatch):
    calls, rank = [], kg.rank

    def recorded(*arguments, **options):
        calls.append((options, rank(*arguments, **options)))
        return calls[-1][1]

    monkeypatch.setattr(kg, "rank", recorded)
    path = tmp_path / "map.png"
    result = CliRunner().invoke(app, ["demo", "-o", str(path), "--budget", "2000", "--seed", "3"])
    assert result.exit_code == 0, result.output

    problem, [(options, ranking)] = epidemic(), calls
    assert options == {"budget": 2000, "seed": 3}
    assert f"expected loss  {ranking.expected_loss:.3g} " in result.output
    assert f"true loss      {problem.true_loss(ranking):.3g} " in result.output

    rows = re.findall(r"^ +(\d+) +(\S+) +(\S+)$", result.output, flags=re.MULTILINE)
    assert len(rows) == 6
    for infected, learned, true in rows:
        states = {"s": np.arange(1200, 1801), "i": np.full(601, int(infected))}
        best = problem.means(states).idxmin(axis=1)
        for printed, choices in [(learned, ranking.choose(states)), (true, best)]:
            least = 1801 if printed == "never" else int(printed.replace(",", ""))
            assert states["s"][choices == "wait"].max() == least - 1

    colours = plt.imread(path)[::4, ::4].reshape(-1, 4)
    assert len(np.unique(colours, axis=0)) > 100
    assert not plt.get_fignums()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "absent/map.png"], "no folder absent"),
        (["-o", "map.txt"], "must end in"),
        (["--budget", "3"], "--budget"),
        (["--seed", "-1"], "--seed"),
    ],
)
def test_bad_options_are_refused_before_simulating(arguments, message):
    result = CliRunner().invoke(app, ["demo", *arguments])
    assert result.exit_code == 2
    assert message in re.sub(r"\x1b\[[\d;]*m", "", result.output)  # without colours
    assert "Simulating" not in result.output
