"""`solve`: tabulate, regress or rank the actions at each date, from the last to the first."""

import hashlib
import math
import secrets
from concurrent.futures import Executor
from dataclasses import replace
from os import PathLike

import numpy as np

from krigo.arrays import Floats
from krigo.checks import check_count, check_positive
from krigo.control.approximation import Grid
from krigo.control.budget import BudgetAllocator, BudgetPlan
from krigo.control.file import Metadata, PolicyFile, Stage
from krigo.control.layout import Tables
from krigo.control.method import Method, choose_method
from krigo.control.pace import Pace
from krigo.control.policy import Policy
from krigo.control.problem import Control
from krigo.control.regression import regress
from krigo.control.rollout import PathSampler, Rollout, Stream, Value, generator
from krigo.control.stage import States, fit_value, rank_actions
from krigo.control.stopping import Stopping
from krigo.control.tabulation import tabulate
from krigo.execution.parallel import parallel_map
from krigo.execution.terminal import progress_bar


def solve(
    problem: Control | Stopping,
    *,
    budget: int | None = None,
    time_limit: float | None = None,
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
        time_limit: About how many seconds it may take. Dates get less work, so that all are solved.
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
    pace = Pace(math.inf if time_limit is None else check_positive("time_limit", time_limit))
    file = None if path is None else PolicyFile(path, create=True)
    stored = (file.metadata() or {}) if file else {}
    seed = stored.get("seed") if seed is None else seed
    seed = secrets.randbits(31) if seed is None else check_count("seed", seed, least=0)
    metadata: Metadata = {"seed": seed, "budget": plan.budget, "timed": stored.get("timed")}
    if time_limit is not None and not stored:
        metadata["timed"] = list(pace.affordable(plan))
    # A solve that goes on keeps the budget with which it began.
    affordable, spent = metadata["timed"] or (math.inf, 0)
    plan = replace(plan, budget=int(min(plan.budget, affordable)))
    pilot, metadata["fingerprint"] = _pilot(plan, seed)
    records = file.resume(problem, metadata) if file else {}
    if 0 in records:
        return Policy(problem, records, metadata)
    contested = [
        (problem.allowed_at(t, reached).sum(0) > 1).any() for t, reached in enumerate(pilot)
    ]

    with (
        parallel_map(workers, executor) as map_,
        progress_bar("dates", problem.stages, progress) as show,
    ):
        most = affordable if budget is None else plan.budget
        method, probing, total = choose_method(plan, pilot, seed, map_, most=most, spent=spent)
        spent += plan.pilot_paths * (problem.stages - 1) + probing
        allocator = BudgetAllocator(replace(plan, budget=total), plan.weights(np.array(contested)))
        for t in reversed(range(problem.stages)):
            if t not in records:
                later = records.get(t + 1)
                sample = PathSampler(
                    seed, Stream.TRAINING, map_, later.transitions if later else spent
                )
                with pace.date(t) as effort:
                    stage = method and _one_step(t, method, effort, later, sample)
                    records[t] = stage or _ranked(
                        replace(allocator, effort=effort), t, pilot[t], records, sample
                    )
                    if file:
                        file.add(t, records[t])
            show(lambda: len(records))
    return Policy(problem, records, metadata)


def _one_step(
    t: int, method: Method, effort: float, later: Stage | None, sample: PathSampler
) -> Stage | None:
    """From the next date's value. None if that was solved in another way, or this fails."""
    process, pilot, value = method.survey.process, method.survey.pilot[t], None
    table = later.value if later and isinstance(later.value, Grid) else None
    surfaces = later.surfaces if later else None
    if later and later.solved and later.solved.kernels.size:
        return None
    if later and (table if isinstance(method, Tables) else surfaces) is None:
        return None
    try:
        if isinstance(method, Tables):
            solved, value = tabulate(process, t, method.layout(t, effort), table, sample)
        else:
            solved = regress(process, t, method.design(t, effort), pilot, surfaces, sample)
    except Exception:
        # A node may be a state that cannot occur. Any other fault shows again in the ranking.
        sample.transitions += int(method.share)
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
    ending: Value | None = None
    if last := records.get(end):
        ending = last.value or (last.solved.rule.value if last.solved and last.surfaces else None)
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
