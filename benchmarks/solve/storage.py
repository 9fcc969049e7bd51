"""Storage and switching in three to six parts: python -m benchmarks.solve.storage [names]"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_limits

import krigo as kg
from benchmarks.harness import print_header, print_row, print_setting
from benchmarks.solve.contracts import HELD_OUT, TUNED
from benchmarks.solve.least_squares import Cubic
from krigo.control import Estimate

CONTRACTS = {contract.name: contract for contract in TUNED + HELD_OUT}
LEVELS, PATHS = 61, 20_000  # of the regression's stock; and on which policies are compared
BOUND_PATHS, INNER = 40, 6400


class ToldRegression:
    """Realised cash, regressed on a cubic in the factors for each mode and level of stock."""

    def __init__(self, contract, paths, rng):
        self.contract, self.fits = contract, {}
        self.levels = LEVELS if contract.capacity else 1
        stocks = np.linspace(0, contract.capacity, self.levels)[:, None]
        history, path = [np.zeros((len(contract.decay), paths))], np.arange(paths)
        for _ in range(contract.dates):
            shocks = rng.standard_normal((paths // 2, len(contract.decay)))
            history.append(contract.following(history[-1], np.vstack([shocks, -shocks])))
        cash = np.array([contract.terminal(stocks, history.pop())] * contract.modes)
        for t in reversed(range(contract.dates)):
            z = history.pop()
            self.fits[t] = Cubic(z.T).fit(cash.reshape(-1, paths), z.T)
            expected = self.fits[t].predict(z.T).reshape(cash.shape)
            best, now = np.full(cash.shape, -np.inf), np.empty(cash.shape)
            for action in contract.actions:
                modes = np.arange(contract.modes)[:, None, None]
                reward, after, mode = contract.move(t, stocks, modes, z, action)
                worth = reward + self.between(expected[mode], after, path)
                np.copyto(now, reward + self.between(cash[mode], after, path), where=worth > best)
                np.maximum(best, worth, out=best)
            cash = now

    def between(self, table, stock, path):
        """A table by level and path, interpolated."""
        if self.levels == 1:
            return table[0]
        place = stock * (self.levels - 1) / self.contract.capacity
        below = np.minimum(place.astype(int), self.levels - 2)
        is_shared = below.shape[-1] == 1
        low, high = (table[i[:, 0]] if is_shared else table[i, path] for i in (below, below + 1))
        return low + (place - below) * (high - low)

    def act(self, t, state):
        (stock, mode, z), contract, worth = self.contract.parts(state), self.contract, []
        expected = self.fits[t].predict(z.T).reshape(contract.modes, self.levels, -1)
        for action in contract.actions:
            reward, after, then = contract.move(t, stock, mode, z, action)
            worth.append(reward + self.between(expected[then], after, np.arange(len(stock))))
        return np.take(contract.actions, np.argmax(worth, 0))


def totals(policy, problem, paths=PATHS):
    """On antithetic pairs of paths, which are the same for every policy."""
    rng, total = np.random.default_rng(2**32), np.zeros(paths)
    state = {name: np.full(paths, value) for name, value in problem.start.items()}
    for t in range(problem.dates):
        chosen = (policy.act(t, state) == np.array(problem.actions)[:, None]).argmax(0)
        shocks = problem.shocks(t, paths // 2, rng)
        each = [problem.step(t, state, a, np.vstack([shocks, -shocks])) for a in problem.actions]
        total += np.choose(chosen, [reward for reward, _ in each])
        state = {name: np.choose(chosen, [after[name] for _, after in each]) for name in state}
    return (total + problem.terminal(state)).reshape(2, -1).mean(0)


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def measure(name, seed):
    """The value, krigo's gap to its bound, its lead with a standard error, and what each took."""
    contract, rng = CONTRACTS[name], np.random.default_rng(seed)
    with threadpool_limits(1):
        policy, seconds = timed(kg.solve, contract.problem, seed=seed)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        paths = 2000
        while (trial := timed(ToldRegression, contract, paths, rng)[1]) < seconds / 16:
            paths *= 3
        paths = 2 * int(paths / 2 * (seconds / trial) ** 0.95)
        regression, its_seconds = timed(ToldRegression, contract, paths, rng)
        ours, theirs = (totals(each, contract.problem) for each in (policy, regression))
        gap = policy.duality_gap(BOUND_PATHS, INNER, seed)
    return ours.mean(), *gap, *Estimate.of(ours - theirs), seconds, megabytes, its_seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all: {', '.join(CONTRACTS)}")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    print_header(
        "problem", "parts", "dates", "value", "solve, s", "peak, MB", "gap to the bound, %",
        "LSM, s", "LSM is behind by, %",
    )  # fmt: skip
    for name in arguments.names or CONTRACTS:
        runs = []
        for seed in range(arguments.seeds):
            # In a process of its own, so that the peak memory is this run's.
            with ProcessPoolExecutor(1, get_context("fork")) as pool:
                runs.append(pool.submit(measure, name, seed).result())
        value, gap, gap_error, lead, lead_error, seconds, megabytes, other = np.mean(runs, 0)
        problem, percent = CONTRACTS[name].problem, 100 / value
        print_row(
            name,
            str(len(problem.start)),
            str(problem.dates),
            f"{value:.4g}",
            f"{seconds:.1f}",
            f"{megabytes:.0f}",
            f"{percent * gap:z.3f} ± {percent * gap_error / len(runs) ** 0.5:.3f}",
            f"{other:.1f}",
            f"{percent * lead:z.3f} ± {percent * lead_error:.3f}",
        )
    print_setting()


if __name__ == "__main__":
    main()
