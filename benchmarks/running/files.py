"""How the commands' time grows with a study's size: python -m benchmarks.running.files

The logs are of two alternatives at 250 points. The second has other results at the same sites.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.harness import print_header, print_row, print_setting

STUDY = """goal = "minimize"
[variables]
x = { low = 0, high = 1 }
y = { low = 0, high = 1 }
"""
RANKING = STUDY.replace('"minimize"', '"rank"\nalternatives = ["a", "b"]')
LOG_STEPS = {
    "`tell` a log": "tell b.toml first.csv",
    "`tell` it again": "tell b.toml first.csv",
    "`tell` a second log": "tell b.toml second.csv",
}
STEPS = {
    "`tell`": "tell a.toml spread.csv",
    "`tell` again": "tell a.toml spread.csv",
    "`show`": "show a.toml",
    "`export`": "export a.toml -o trials.csv",
    "`report`": "report a.toml",
}


def cpu_seconds(line, folder):
    before = psutil.Process().cpu_times()
    command = [Path(sys.executable).with_name("krigo"), *line.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    after = psutil.Process().cpu_times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


def save(path, points, rng, **others):
    x, y = points
    value = rng.normal((x - 0.3) ** 2 + (y - 0.6) ** 2, 0.05)
    pd.DataFrame({"x": x, "y": y, **others, "value": value}).to_csv(path, index=False)


def measure(rows):
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save(folder / "spread.csv", rng.random((2, rows)), rng)
        (folder / "a.toml").write_text(STUDY)
        seconds = [cpu_seconds(line, folder) for line in STEPS.values()]
        return [*seconds, (folder / "a.html").stat().st_size / 1e6]


def measure_logs(rows):
    rng = np.random.default_rng(0)
    points = rng.random((2, 250))[:, rng.integers(250, size=rows)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for log in ("first.csv", "second.csv"):
            save(folder / log, points, rng, alternative=rng.choice(["a", "b"], rows))
        (folder / "b.toml").write_text(RANKING)
        return [cpu_seconds(line, folder) for line in LOG_STEPS.values()]


def print_growth(names, measure, rows):
    print_header("", f"{rows:,} rows", f"{10 * rows:,} rows", "ratio")
    for name, small, large in zip(names, measure(rows), measure(10 * rows), strict=True):
        print_row(name, f"{small:.1f}", f"{large:.1f}", f"{large / small:.1f}")


def main():
    print_growth([*(f"{step}, CPU s" for step in STEPS), "the report, MB"], measure, 2000)
    print_growth([f"{step}, CPU s" for step in LOG_STEPS], measure_logs, 100_000)
    print_setting()


if __name__ == "__main__":
    main()
