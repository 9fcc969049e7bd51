"""Join the ranking engine to a study: names and parameters outside, arrays inside."""

from functools import partial

from krigo.ranking.engine import Engine
from krigo.ranking.surfaces import Observation
from krigo.ranking.task import Task
from krigo.space import Space
from krigo.trials import HistoryCursor, Outcome, Trial, TrialSpec


class Translator:
    """Feeds an engine with whatever a history has gained since it last looked."""

    def __init__(self, task: Task, space: Space, spec: TrialSpec) -> None:
        self.task, self.space, self.spec = task, space, spec
        self._position = {name: i for i, name in enumerate(spec.alternatives)}
        self.engine = HistoryCursor(partial(Engine, task), self._teach)

    def restarted(self) -> "Translator":
        return Translator(self.task, self.space, self.spec)

    def _teach(self, engine: Engine, trial: Trial, outcome: Outcome) -> None:
        engine.observe(self.observation(trial, outcome))

    def observation(self, trial: Trial, outcome: Outcome | None = None) -> Observation:
        x = self.space.encode_point(trial.params)
        alternatives = tuple(self._position[name] for name in trial.alternatives)
        if outcome is None or outcome.moments is None:
            return Observation(x, alternatives, trial.replicates, origin=trial.origin)
        mean, comoment = outcome.moments.select(self.spec.outputs[0])
        return Observation(x, alternatives, outcome.moments.count, mean, comoment, trial.origin)
