"""Kill runs at random moments, and check what they leave: python -m benchmarks.running.soak [kills]

A result is acknowledged once a callback has seen it. Each must then be in the file, once and
unchanged, and never be run again. A sequential study must end as if it had never been killed.
"""

import json
import os
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import krigo as kg

SPACE = {"x": (0.0, 1.0), "y": (0.0, 1.0)}
BUDGETS = {"rank": 40, "minimize": 16}


def values_by_run(trials):
    """Two alternatives may share a seed, so it takes both to name a run."""
    runs = trials.get("alternative", "bowl") + " " + trials["seed"].astype(str)
    return dict(zip(runs, trials["value"], strict=True))


@dataclass(frozen=True)
class Case:
    task: str
    workers: int
    seed: int
    folder: Path

    def run(self):
        """Run the study to its end, noting each call and each acknowledgement in a journal."""
        journal, seen = str(self.folder / "journal"), set()

        def note(*entry):
            with Path(journal).open("a") as file:
                file.write(json.dumps(entry) + "\n")

        def bowl(x, y, seed, name="bowl"):
            note("ran", f"{name} {seed}", None)
            return (x - 0.3) ** 2 + (y - 0.6) ** 2 + np.random.default_rng(seed).normal(0, 0.01)

        def acknowledge(result):
            done = result.trials.query("status == 'ok'")
            for run, value in values_by_run(done).items():
                if run not in seen:
                    seen.add(run)
                    note("acknowledged", run, value)

        options = {"budget": BUDGETS[self.task], "seed": self.seed, "workers": self.workers}
        options |= {"path": self.folder / "study.krigo", "callback": acknowledge, "progress": False}
        if self.task == "minimize":
            return kg.minimize(bowl, SPACE, **options).trials
        simulators = {"bowl": bowl, "mirror": lambda x, y, seed: bowl(y, x, seed, "mirror")}
        return kg.rank(simulators, SPACE, replicates=1, **options).trials

    def journal(self):
        file = self.folder / "journal"
        return file.read_text().splitlines() if file.exists() else []

    def run_and_kill(self, rng):
        """Whether the kill came before the run's end."""
        # Half the kills are timed from a result, or most would fall while workers start.
        lines = len(self.journal()) + rng.integers(1, 12) * rng.integers(2)
        if not (child := os.fork()):
            try:
                self.run()
                os._exit(0)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
        while len(self.journal()) < lines and not _has_ended(child):
            time.sleep(0.002)
        time.sleep(10 ** rng.uniform(-3, -1))
        os.kill(child, signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, -signal.SIGKILL), f"{self} failed by itself"
        return code != 0

    def check(self):
        """Finish the study, check it, and count its acknowledged results."""
        trials, acknowledged = self.run(), {}
        assert trials["status"].tolist() == ["ok"] * BUDGETS[self.task], self
        assert len(kept := values_by_run(trials)) == len(trials), self
        assert kg.load(self.folder / "study.krigo").superseded.empty, f"{self} doubled a result"
        for kind, run, value in map(json.loads, self.journal()):
            if kind == "ran":
                assert run not in acknowledged, f"{self} ran an acknowledged trial again"
            else:
                assert kept.get(run) == value, f"{self} lost an acknowledged result"
                acknowledged[run] = value
        if self.workers == 1:
            with tempfile.TemporaryDirectory() as folder:
                whole = Case(self.task, 1, self.seed, Path(folder)).run()
            same = trials.drop(columns="seconds").equals(whole.drop(columns="seconds"))
            assert same, f"{self} differs from an uninterrupted run"
        return len(acknowledged)


def _has_ended(child):
    return os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def soak(task, workers, kills, rng):
    tally = Counter()
    while tally["kills"] < kills:
        with tempfile.TemporaryDirectory() as folder:
            case = Case(task, workers, int(rng.integers(2**31)), Path(folder))
            # Fewer kills than would have a trial given up as the cause of them.
            for _ in range(min(7, kills - tally["kills"])):
                if not case.run_and_kill(rng):
                    break
                tally["kills"] += 1
            tally.update(studies=1, acknowledged=case.check())
    return tally


def main(kills=200):
    rng = np.random.default_rng(0)
    for task in BUDGETS:  # so that each fork starts with everything imported
        with tempfile.TemporaryDirectory() as folder:
            Case(task, 1, 0, Path(folder)).run()
    print("| task | workers | kills | studies | results acknowledged and kept |")
    print("| --- " * 5 + "|")
    for workers in (1, 2):
        for task in BUDGETS:
            tally = soak(task, workers, kills // 4, rng)
            row = task, workers, tally["kills"], tally["studies"], tally["acknowledged"]
            print("| " + " | ".join(map(str, row)) + " |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
