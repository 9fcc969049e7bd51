"""What a large budget costs on a cheap noisy function: python -m benchmarks.minimize.cheap"""

import resource
import time
from functools import partial

import krigo as kg
from benchmarks.harness import over_seeds, print_header, print_row, print_setting
from benchmarks.minimize.noisy import CASES


def run(budget, paired, seed):
    case, start = CASES["bowl"], time.process_time()
    best = kg.minimize(case.simulate, case.space, budget=budget, paired=paired, seed=seed)
    regret, seconds = case.mean(best.params.values()), time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return len(best.trials), regret, seconds, peak


if __name__ == "__main__":
    print_header("samples", "paired", "trials", "true loss", "CPU, s", "peak, MB")
    for budget, paired in [(10_000, False), (100_000, False), (100_000, True)]:
        trials, regret, seconds, peak = over_seeds(partial(run, budget, paired), range(4)).mean(0)
        figures = f"{trials:.0f}", f"{regret:.2g}", f"{seconds:.1f}", f"{peak:.0f}"
        print_row(f"{budget:,}", "yes" if paired else "no", *figures)
    print_setting()
