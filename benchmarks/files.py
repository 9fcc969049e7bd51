"""How the commands' time grows with a study's size: python benchmarks/files.py

The second table has other results at the same four settings, as further replicates do.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from harness import print_header, print_row, print_setting

STUDY = """goal = "minimize"
[variables]
x = { low = 0, high = 1 }
y = { low = 0, high = 1 }
"""
STEPS = {
    "`tell`": "tell a.toml spread.csv",
    "`tell` again": "tell a.toml spread.csv",
    "`show`": "show a.toml",
    "`export`": "export a.toml -o trials.csv",
    "`report`": "report a.toml",
    "`tell`, four settings": "tell b.toml first.csv",
    "`tell`, a second such table": "tell b.toml second.csv",
}


def cpu_seconds(line, folder):
    before = psutil.Process().cpu_times()
    command = [Path(sys.executable).with_name("krigo"), *line.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    after = psutil.Process().cpu_times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


def measure(rows):
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder, few = Path(name), np.arange(rows) % 4 / 4
        for table, x, y in [
            ("spread", *rng.random((2, rows))),
            ("first", few, 0.5),
            ("second", few, 0.5),
        ]:
            value = rng.normal((x - 0.3) ** 2 + (y - 0.6) ** 2, 0.05)
            pd.DataFrame({"x": x, "y": y, "value": value}).to_csv(
                folder / f"{table}.csv", index=False
            )
        for study in "ab":
            (folder / f"{study}.toml").write_text(STUDY)
        seconds = [cpu_seconds(line, folder) for line in STEPS.values()]
        return [*seconds, (folder / "a.html").stat().st_size / 1e6]


def main():
    print_header("", "2,000 rows", "20,000 rows", "ratio")
    names = [*(f"{step}, CPU s" for step in STEPS), "the report, MB"]
    for name, small, large in zip(names, measure(2000), measure(20_000), strict=True):
        print_row(name, f"{small:.1f}", f"{large:.1f}", f"{large / small:.1f}")
    print_setting()


if __name__ == "__main__":
    main()
