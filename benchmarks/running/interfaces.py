"""CPU seconds of every feature through each interface: python -m benchmarks.running.interfaces

Words pick rows, so `interfaces report` times the reports, and `interfaces rank show` one row.
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import krigo as kg
from benchmarks.harness import print_header, print_row, print_setting
from benchmarks.running import interfaces_suite as suite
from benchmarks.running.interfaces_suite import QUESTIONS

TABLE = 'goal = "minimize"\n' + suite.variables(suite.NAMES[:2])
LOG = f'goal = "rank"\nalternatives = {suite.PLANS[:2]}\n' + suite.variables()
PROGRAM = 'command = ["awk", "BEGIN {{ print ({load} - 0.3)^2 + ({speed} - 0.6)^2 }}"]\n'


class Row(NamedTuple):
    feature: str
    interface: str
    usual: int | None
    unit: str
    prepare: Callable  # of the size; it gives the function to time


def cpu_seconds(function):
    before = sum(os.times()[:4])
    function()
    return sum(os.times()[:4]) - before


def start(*command):
    subprocess.run(command, check=True, capture_output=True)


def krigo(line):
    start(Path(sys.executable).with_name("krigo"), *line.split())


def fresh(name, text=None):
    """A name for a study that has no trials."""
    Path(f"{name}.krigo").unlink(missing_ok=True)
    if text:
        Path(f"{name}.toml").write_text(text)
    return name


def one_call(feature, size):
    path = f"{fresh(f'{feature}{size}')}.krigo"
    return lambda: repr(QUESTIONS[feature].call(budget=size, seed=0, path=path))


def told_table(size):
    suite.table_of_runs(size).to_csv("runs.csv", index=False)
    return partial(krigo, f"tell {fresh(f'table{size}', TABLE)}.toml runs.csv")


def ranked_log(size):
    suite.log_of_plans(size, size).to_csv("log.csv", index=False)
    return partial(krigo, f"rank log.csv -o {fresh(f'log{size}')}.krigo")


def stored(feature, size):
    """The name of a finished study, which is made only once."""
    name = f"{feature}{size}"
    if not Path(f"{name}.krigo").exists():
        makers = {"table": told_table, "log": ranked_log}
        makers.get(feature, partial(one_call, feature))(size)()
    if feature in QUESTIONS:
        Path(f"{name}.toml").write_text(f"budget = {size}\n{QUESTIONS[feature].study_file}")
    return name


def continued(feature, size):
    """The study file of a copy, with twice the budget."""
    text = f"budget = {2 * size}\n{QUESTIONS[feature].study_file}"
    shutil.copy(f"{stored(feature, size)}.krigo", f"{fresh('more', text)}.krigo")
    return "more.toml"


def ask_and_tell(feature, size):
    old = kg.load(Path(continued(feature, size)).with_suffix(".krigo"))

    def five_trials():
        study = kg.Study(old.space, old.goal, budget=2 * size, path=old.path)
        for _ in range(5):
            for trial in study.ask(1):
                study.tell(trial, QUESTIONS[feature].answer(trial))

    return five_trials


def sheets(feature, size):
    study = continued(feature, size)

    def one_batch():
        krigo(f"ask {study} -n 8 -o batch.csv --force")
        batch = pd.read_csv("batch.csv")
        # Any plausible results will do.
        past = kg.load("more.krigo").trials
        batch.fillna(past.mean(numeric_only=True)).to_csv("batch.csv", index=False)
        krigo(f"tell {study} batch.csv")

    return one_batch


def command(line, feature, size):
    name = stored(feature, size)
    return partial(krigo, line.format(f"{name}.{'krigo' if feature == 'log' else 'toml'}"))


def plots(feature, size):
    result = kg.load(f"{stored(feature, size)}.krigo").result()
    repr(result)

    def each_kind():
        for kind in QUESTIONS[feature].plots:
            result.plot(kind).savefig(f"{feature}{size}-{kind}.png")
            plt.close("all")

    return each_kind


def answers(feature, method, size):
    result = kg.load(f"{stored(feature, QUESTIONS[feature].usual)}.krigo").result()
    repr(result)
    return partial(getattr(result, method), suite.points(size))


def told_log(size):
    suite.log_of_plans(size, 250).to_csv("log.csv", index=False)
    return partial(krigo, f"tell {fresh('long', LOG)}.toml log.csv")


def again(prepare, size):
    """The second time that a table is told, when all its rows are known."""
    (tell := prepare(size))()
    return tell


def run_program(size):
    shutil.rmtree("program.trials", ignore_errors=True)
    return partial(
        krigo, f"run {fresh('program', f'budget = {size}{os.linesep}{PROGRAM}{TABLE}')}.toml"
    )


def by_measure(size):
    def noisy(rng, **x):
        return suite.drag(**x) + rng.exponential(0.1 + 0.3 * x["mix"])

    options = {"measures": {"value": kg.CVaR(0.95)}, "budget": size, "seed": 0}
    return lambda: repr(kg.minimize(noisy, suite.SPACE, **options))


def by_fidelity(size):
    def meshed(mesh, **x):
        return suite.drag(**x) + (mesh == "coarse") * 0.3 * x["speed"]

    options = {"fidelity": {"mesh": {"coarse": 1, "fine": 10}}, "budget": size, "seed": 0}
    return lambda: repr(kg.minimize(meshed, suite.SPACE, **options))


def solved(size):
    return kg.solve(kg.problems.put36.problem, budget=size, seed=0)


def policy_plot(size):
    policy = solved(size)
    return lambda: policy.plot().savefig(f"solve{size}.png")


def optuna_study(size):
    import optuna

    from krigo.integrations.optuna import Sampler

    def objective(trial):
        return suite.drag(**{name: trial.suggest_float(name, 0, 1) for name in suite.NAMES})

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return partial(optuna.create_study(sampler=Sampler(seed=0)).optimize, objective, size)


def search_cv(size):
    from scipy.stats import loguniform, uniform
    from sklearn.linear_model import ElasticNet

    from krigo.integrations.sklearn import SearchCV

    x = suite.points(200)
    y = np.random.default_rng(1).normal(suite.drag(**x), 0.3)
    space = {"alpha": loguniform(1e-4, 1), "l1_ratio": uniform(0.05, 0.9)}
    return partial(SearchCV(ElasticNet(), space, n_iter=size, cv=3, random_state=0).fit, x, y)


COMMANDS = {
    "show": "show {}",
    "predict": "predict {} points.csv",
    "export": "export {}",
    "report": "report {}",
}


def rows():
    for name in ("", "minimize", "rank"):
        script = f"import krigo; krigo.{name}".removesuffix("; krigo.")
        started = partial(start, sys.executable, "-c", script)
        yield Row("start", f"`{script}`", None, "", lambda _, started=started: started)
    yield Row("start", "`krigo --help`", None, "", lambda _: partial(krigo, "--help"))
    for feature, question in QUESTIONS.items():
        interfaces = {"one call": one_call, "ask and tell": ask_and_tell, "sheets": sheets}
        interfaces |= {f"`{name}`": partial(command, line) for name, line in COMMANDS.items()}
        interfaces["plots"] = plots
        lacking = {"select": ["`predict`"], "calibrate": ["sheets", "`predict`"]}.get(feature, [])
        for interface, prepare in interfaces.items():
            if interface not in lacking:
                yield Row(feature, interface, question.usual, "samples", partial(prepare, feature))
    for feature, method in [("rank", "choose"), ("rank", "probabilities"), ("minimize", "predict")]:
        yield Row(feature, f"`.{method}()`", 100_000, "points", partial(answers, feature, method))
    for feature, first in {"table": ("`tell`", told_table), "log": ("`rank`", ranked_log)}.items():
        yield Row(feature, first[0], 2000, "rows", first[1])
        for name, line in COMMANDS.items():
            yield Row(feature, f"`{name}`", 2000, "rows", partial(command, line, feature))
    yield Row("log", "`tell`, at 250 points", 100_000, "rows", told_log)
    yield Row("log", "`tell` it again", 100_000, "rows", partial(again, told_log))
    yield Row("table", "`tell` it again", 2000, "rows", partial(again, told_table))
    yield Row("measures", "one call", 8000, "samples", by_measure)
    yield Row("fidelity", "one call", 200, "units of cost", by_fidelity)
    yield Row("program", "`run`", 20, "trials", run_program)
    yield Row("solve", "one call", 1_000_000, "transitions", lambda size: partial(solved, size))
    yield Row(
        "solve", "`.evaluate()`", 100_000, "paths", lambda n: partial(solved(10**6).evaluate, n)
    )
    yield Row("solve", "plots", 1_000_000, "transitions", policy_plot)
    yield Row("Optuna", "`Sampler`", 20, "trials", optuna_study)
    yield Row("scikit-learn", "`SearchCV`", 15, "trials", search_cv)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="time the rows that have all these; a,b is either")
    parser.add_argument("--keep", type=Path, help="a folder in which studies are kept and reused")
    parser.add_argument("--usual", action="store_true", help="leave out the larger size")
    options = parser.parse_args()
    plt.switch_backend("agg")
    compileall.compile_dir(Path(kg.__file__).parent, quiet=1)  # as pip does on installing
    with tempfile.TemporaryDirectory() as scratch, chdir(options.keep or scratch):
        pd.DataFrame({"level": suite.OBSERVED}).to_csv("observed.csv", index=False)
        suite.points(1000).to_csv("points.csv", index=False)
        print_header("feature", "interface", "usual size", "CPU s", "at ten times it")
        for row in rows():
            name = f"{row.feature} {row.interface}"
            if all(any(word in name for word in either.split(",")) for either in options.words):
                sizes = [row.usual, None if options.usual else row.usual and 10 * row.usual]
                first = f"{cpu_seconds(row.prepare(row.usual)):.1f}"
                second = f"{cpu_seconds(row.prepare(sizes[1])):.1f}" if sizes[1] else ""
                size = f"{row.usual:,} {row.unit}" if row.usual else ""
                print_row(row.feature, row.interface, size, first, second)
    print_setting("pandas", "matplotlib")


if __name__ == "__main__":
    main()
