"""The results that were added to a study before, by site."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from krigo.arrays import Floats
from krigo.space import Space
from krigo.space.index import projection
from krigo.study.entries import SAME_POINT, ExternalResult
from krigo.study.fingerprints import Pair, fingerprint_of, from_note
from krigo.trials import History, Name, Outcome, Trial, TrialSpec
from krigo.trials.trial import FINGERPRINT

Site = tuple[bytes, tuple[Name, ...]]  # an encoded point, and the alternatives run there


class Added:
    def __init__(self, space: Space, spec: TrialSpec, history: History) -> None:
        self._space, self._objective = space, spec.outputs[0]
        self._trials: list[Trial] = []
        self._outcomes: dict[int, Outcome] = {}
        for trial in history.trials.values():
            if trial.origin == "added" and history.outcomes[trial.id].error != "corrected":
                # A trial that was withdrawn is still known, by the result that it had.
                versions = [*history.superseded.get(trial.id, ()), history.outcomes[trial.id]]
                told = (own for own in versions[::-1] if own.status != "withdrawn")
                self._outcomes[trial.id] = next(told, versions[0])
                self._trials.append(trial)

    def at(self, site: Site) -> list[Trial]:
        """Up to what a file's rounding does to a point."""
        if site in self._by_site or not self._trials:
            return self._by_site.get(site, [])
        x, (keys, sites) = np.frombuffer(site[0]), self._sorted
        slack = 3 * SAME_POINT * len(x)
        first, last = keys.searchsorted(projection(x) + np.array([-slack, slack]))
        for point, alternatives in sites[first:last]:
            if alternatives == site[1] and np.abs(np.frombuffer(point) - x).max() <= SAME_POINT:
                return self._by_site[point, alternatives]
        return []

    def is_reduced(self, trial: Trial) -> bool:
        """Whether it stands for several rows of a log."""
        return FINGERPRINT in self._outcomes[trial.id].notes

    def counted(self, trials: Iterable[Trial]) -> list[tuple[int, Outcome]]:
        return [(trial.replicates, self._outcomes[trial.id]) for trial in trials]

    def fingerprint(self, trials: Iterable[Trial]) -> Floats:
        return self._fingerprint(self._outcomes[trial.id] for trial in trials)

    def pairs(self, results: Sequence[ExternalResult], *, reduced: bool) -> list[Pair]:
        """At each of their sites, the samples held in reduced trials or in others, and theirs."""
        if not (results and any(self.is_reduced(trial) == reduced for trial in self._trials)):
            return []
        given = defaultdict(list)
        for proposal, outcome, _ in results:
            point = self._space.encode_point(proposal.params).tobytes()
            given[point, proposal.alternatives].append(outcome)
        return [
            (
                self.fingerprint(t for t in self.at(site) if self.is_reduced(t) == reduced),
                self._fingerprint(outcomes),
            )
            for site, outcomes in given.items()
        ]

    def _fingerprint(self, outcomes: Iterable[Outcome]) -> Floats:
        """Of all their samples, except those that were given only as a mean."""
        parts = [np.empty(0)]
        for outcome in outcomes:
            if FINGERPRINT in outcome.notes:
                parts.append(from_note(outcome.notes[FINGERPRINT]))
            elif outcome.moments and outcome.moments.count == 1:
                parts.append(fingerprint_of(outcome.measured(self._objective)[0][:, None]))
        return np.concatenate(parts)

    @cached_property
    def _by_site(self) -> dict[Site, list[Trial]]:
        sites = defaultdict(list)
        for trial in self._trials:
            site = self._space.encode_point(trial.params).tobytes(), trial.alternatives
            sites[site].append(trial)
        return sites

    @cached_property
    def _sorted(self) -> tuple[Floats, list[Site]]:
        sites = sorted(self._by_site, key=lambda site: projection(np.frombuffer(site[0])))
        return np.array([projection(np.frombuffer(point)) for point, _ in sites]), sites
