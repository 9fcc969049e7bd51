"""`solve`: rank or tabulate the actions at each date, from the last to the first."""

import hashlib
import secrets
from concurrent.futures import Executor
from dataclasses import replace
from os import PathLike

import numpy as np

from krigo.arrays import Floats
from krigo.checks import check_count
from krigo.control.approximation import Grid
from krigo.control.budget import BudgetAllocator, BudgetPlan
from krigo.control.file import PolicyFile, Stage
from krigo.control.layout import Tables, plan_tables
from krigo.control.policy import Policy
from krigo.control.problem import Control
from krigo.control.process import Process
from krigo.control.rollout import PathSampler, Rollout, Stream, generator
from krigo.control.stage import States, fit_value, rank_actions
from krigo.control.stopping import Stopping
from krigo.control.tabulation import tabulate
from krigo.execution.parallel import parallel_map
from krigo.execution.terminal import progress_bar


def solve(
    problem: Control | Stopping,
    *,
    budget: int | None = None,
    seed: int | None = None,
    path: str | PathLike[str] | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Policy:
    """Find a policy that maximises the expected total reward.

    Args:
        problem: A `Stopping` or a `Control`.
        budget: How many one-date transitions to simulate, all told. The default suits the horizon.
        seed: Decides all that is random.
        path: A file that keeps each date as it is solved. Solving again goes on from there.
        workers: How many local processes simulate. The policy does not depend on it.
        executor: Where to simulate instead.
        progress: Whether to show a progress bar. By default, only on a terminal.
    """
    if not isinstance(problem, Control | Stopping):
        raise TypeError(f"problem must be a Stopping or a Control, not {problem!r}")
    plan = BudgetPlan.of(
        problem, None if budget is None else check_count("budget", budget, least=1)
    )
    file = None if path is None else PolicyFile(path, create=True)
    if seed is None:
        seed = (file.metadata() or {}).get("seed") if file else None
    seed = secrets.randbits(31) if seed is None else check_count("seed", seed, least=0)
    pilot, fingerprint = _pilot(plan, seed)
    metadata = {"seed": seed, "budget": plan.budget, "fingerprint": fingerprint}
    records = file.resume(problem, metadata) if file else {}
    contested = [
        (problem.allowed_at(t, reached).sum(0) > 1).any() for t, reached in enumerate(pilot)
    ]
    tables = plan_tables(plan, pilot, seed, is_default=budget is None)
    spent = plan.pilot_paths * (problem.stages - 1) + tables.probing
    allocator = BudgetAllocator(
        replace(plan, budget=tables.budget), plan.weights(np.array(contested))
    )

    with (
        parallel_map(workers, executor) as map_,
        progress_bar("dates", problem.stages, progress) as show,
    ):
        for t in reversed(range(problem.stages)):
            if t not in records:
                later = records.get(t + 1)
                sample = PathSampler(
                    seed, Stream.TRAINING, map_, later.transitions if later else spent
                )
                stage = _tabulated(problem, t, tables, pilot[t], later, sample)
                records[t] = stage or _ranked(allocator, t, pilot[t], records, sample)
                if file:
                    file.add(t, records[t])
            show(lambda: len(records))
    return Policy(problem, records, metadata)


def _tabulated(
    process: Process,
    t: int,
    tables: Tables,
    pilot: Floats,
    later: Stage | None,
    sample: PathSampler,
) -> Stage | None:
    """None if there are no tables, or once a later date was ranked, which leaves kernels."""
    table = later.value if later and isinstance(later.value, Grid) else None
    if not tables.layouts:
        return None
    if later and (table is None or (later.solved and later.solved.kernels.size)):
        return None
    try:
        solved, value = tabulate(process, t, tables.layouts[t], table, sample)
    except Exception:
        # A node may be a state that cannot occur. Any other fault shows again in the ranking.
        sample.transitions += tables.share
        return None
    return Stage(solved or (later and later.solved), value, _extent(pilot), sample.transitions)


def _ranked(
    allocator: BudgetAllocator,
    t: int,
    pilot: Floats,
    records: dict[int, Stage],
    sample: PathSampler,
) -> Stage:
    plan = allocator.plan
    process, end = plan.process, plan.horizon(t)
    rules = {s: solved.rule for s in range(t + 1, end) if (solved := records[s].solved)}
    ending = records[end].value if end in records else None
    rollout = Rollout(process, rules, None if ending is None else (end, ending))
    solved = records[t + 1].solved if t + 1 in records else None
    # Where the pilot met no choice, the next date's rule is the best guess.
    if len(contested := pilot[process.allowed_at(t, pilot).sum(0) > 1]):
        reached = States.among(plan, t, contested)
        budget = allocator.for_ranking(t, sample.transitions, reached.dimension)
        solved = rank_actions(rollout, reached, solved, budget, sample)
    if solved:
        rules[t] = solved.rule
    value = None
    if plan.fits_value(t):
        reached = States.among(plan, t, pilot)
        value = fit_value(
            rollout, reached, allocator.for_value(t, sample.transitions, reached.dimension), sample
        )
    return Stage(solved, value, _extent(pilot), sample.transitions)


def _extent(pilot: Floats) -> Floats:
    return np.quantile(pilot, [0.005, 0.995], axis=0, method="nearest")


def _pilot(plan: BudgetPlan, seed: int) -> tuple[list[Floats], str]:
    """Its states, and a digest of how the problem behaved, since functions cannot be compared."""
    process, digest, pilot = plan.process, hashlib.sha256(), []
    for states, rewards in process.pilot(plan.pilot_paths, generator(seed, Stream.PILOT)):
        pilot.append(states)
        digest.update(np.column_stack([states, rewards]).astype(np.float32).tobytes())
    digest.update(process.final_reward(pilot[-1]).astype(np.float32).tobytes())
    return pilot, digest.hexdigest()
