"""When a ranking asks for what, and when it stops."""

from krigo import gp
from krigo.ranking.books import Tally
from krigo.ranking.engine import Engine
from krigo.ranking.result import Ranking
from krigo.ranking.translator import Translator
from krigo.trials import History, Proposal, affordable


class RankStrategy:
    def __init__(self, translator: Translator, rule: str) -> None:
        self._translator = translator
        self._rule = rule
        self._verdict: tuple[Engine, int, bool] | None = None

    def propose(self, history: History, count: int, at_random: bool) -> list[Proposal]:
        translator = self._translator
        pending = [translator.observation(trial) for trial in history.pending.values()]
        with gp.single_threaded():
            picks = translator.engine(history).propose(count, pending, at_random=at_random)
        names = translator.spec.alternatives
        return [
            Proposal(
                translator.space.decode_point(trial.x),
                tuple(names[i] for i in trial.alternatives),
                trial.size,
                trial.origin,
                translator.task.surfaces.together,
            )
            for trial in picks
        ]

    def stop_reason(self, history: History) -> str | None:
        translator, task = self._translator, self._translator.task
        if not affordable(task.least_cost, task.budget - translator.spec.spent(history), 1):
            return "budget"
        if task.tolerance is None:
            return None
        # Halfway through a batch, a mere look must not fix the order of its results.
        engine = translator.engine.learner if history.pending else translator.engine(history)
        return "tolerance" if self._meets(task.tolerance, engine) else None

    def conclude(self, history: History, stop_reason: str | None) -> Ranking:
        return Ranking(self._translator.restarted(), history, self._rule, stop_reason)

    def _meets(self, tolerance: float, engine: Engine) -> bool:
        """Whether the tolerance was met and confirmed at the engine's last mark."""
        count = len(engine.observations)
        # The initial design alone is too little to vouch for the model that judges it.
        if engine.first is None or (mark := engine.mark(count)) < 2 * engine.first:
            return False
        if self._verdict is None or self._verdict[:2] != (engine, mark):
            with gp.single_threaded():
                self._verdict = engine, mark, _is_confirmed(tolerance, engine, mark)
        return self._verdict[2]


def _is_confirmed(tolerance: float, engine: Engine, mark: int) -> bool:
    """Whether it looked met at the mark before, with enough samples, and fresh ones agree."""
    task, before = engine.task, engine.mark(mark - 1)
    tally = Tally(len(task.costs))
    for observation in engine.observations[:before]:
        tally.observe(observation)
    if tally.short_of(engine.snapshot(before).least_samples):
        return False
    # The rough figures only screen; the one that the result will report decides.
    if not all(engine.snapshot(each).is_near_tolerance for each in (before, mark)):
        return False
    # Stopping at the first low estimate favours those that are too low.
    return task.integrate(engine.conclusion(mark)[0]).expected_loss() <= 0.85 * tolerance
