"""Adding a table of past results to a study, without counting a row twice."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from krigo.checks import warn
from krigo.space import Space, Table
from krigo.study.entries import placed, read_past_table
from krigo.study.fingerprints import NOTE, Fingerprint, Hashes, hashes_of, repeats_rows
from krigo.study.importing import Importer
from krigo.study.logs import Log, Site
from krigo.trials import History, Outcome, Trial, TrialSpec

_LONG = 2000  # rows, beyond which those at one site become one trial


def import_table(
    table: Table, space: Space, spec: TrialSpec, history: History, importer: Importer
) -> None:
    """A trial for each row, or for each site of a long or paired log."""
    log = Log(table, space, spec)
    if log.is_summary or (spec.paired and not space.dimension):
        log.check()
        importer.enter_past(list(log.row_by_row()))
        return
    held = _Held(space, spec, history)
    if spec.paired or len(log.rows) > _LONG:
        log.check()
        # With few rows to a site there is little to gain, and there are notes to lose.
        if spec.paired or len(log.sites) <= len(log.rows) / 2:
            _import_sites(log, held, importer)
            return
    results = read_past_table(table, space, spec)
    if results and held.has_fingerprints:
        log.check()
        # The importer knows single rows by itself, but not those inside a site's trial.
        if held.is_repeated_in(log, single_rows=False):
            _import_sites(log, held, importer)
            return
    importer.enter_past(results)


def _import_sites(log: Log, held: "_Held", importer: Importer) -> None:
    """A log that was given before starts, at each site, with the samples that it held then."""

    def agreement(before: list[list[Trial]]) -> list[bool]:
        each = zip(log.sites, before, strict=True)
        return [bool(own) and log.starts_with(table, held.counted(own)) for table, own in each]

    before = [held.at(log.site_of(table)) for table in log.sites]
    agree = agreement(before)
    is_retold = _mostly_agree(log, before, agree)
    difference = "this log was added before, but with other rows for trial {}"
    if not is_retold and held.is_repeated_in(log, single_rows=True):
        # Other logs may have added to the same sites.
        each = zip(before, log.hashes, strict=True)
        before = [held.witnessed(own, hashes) or own for own, hashes in each]
        is_retold, agree = True, agreement(before)
        difference = (
            "some rows of this table were added before, and krigo cannot tell just which. Give "
            "only new rows, or the whole log with its new rows at the end. Trial {} holds old ones"
        )
    for table, own, agrees in zip(log.sites, before, agree, strict=True):
        if is_retold and own and not agrees:
            with placed(log.place(table[0, 0])):
                importer.supersede(own, difference.format(own[0].id))
        known = sum(trial.replicates for trial in own) if is_retold and agrees else 0
        if (news := table[:, known:]).size:
            importer.add(*log.reduced(news)[:2])


def _mostly_agree(log: Log, before: list[list[Trial]], agree: list[bool]) -> bool:
    """In another log, a few sites may agree by chance, and so may most if events are rare."""
    same = other = 0
    for table, own, agrees in zip(log.sites, before, agree, strict=True):
        count = sum(trial.replicates for trial in own)
        if not agrees:
            other += count
        elif not log.is_uneventful(table[:, :count]):
            same += count
    return any(agree) and same >= other


class _Held:
    """The results that were added before, by site."""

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

    @property
    def has_fingerprints(self) -> bool:
        return any(NOTE in outcome.notes for outcome in self._outcomes.values())

    def at(self, site: Site) -> list[Trial]:
        return self._by_site.get(site, [])

    def counted(self, trials: list[Trial]) -> list[tuple[int, Outcome]]:
        return [(trial.replicates, self._outcomes[trial.id]) for trial in trials]

    def witnessed(self, trials: list[Trial], hashes: Hashes) -> list[Trial]:
        """Those with a row among these."""
        return [
            trial
            for trial in trials
            if any(own.found_in(hashes) for own in self._fingerprints([trial], single_rows=True))
        ]

    def is_repeated_in(self, log: Log, *, single_rows: bool) -> bool:
        pairs = [
            (fingerprint, hashes)
            for table, hashes in zip(log.sites, log.hashes, strict=True)
            for fingerprint in self._fingerprints(self.at(log.site_of(table)), single_rows)
        ]
        if (verdict := repeats_rows(pairs)) is None:
            warn(
                "this table's rows count as new samples. Its values are too often equal to show "
                "whether some were in an earlier log, and any that were now count twice"
            )
        return bool(verdict)

    def _fingerprints(self, trials: list[Trial], single_rows: bool) -> list[Fingerprint]:
        outcomes = [self._outcomes[trial.id] for trial in trials]
        noted = (Fingerprint.from_note(outcome.notes.get(NOTE)) for outcome in outcomes)
        fingerprints = [fingerprint for fingerprint in noted if fingerprint is not None]
        singles = [
            outcome.measured(self._objective)[0]
            for outcome in outcomes
            if outcome.moments and outcome.moments.count == 1 and NOTE not in outcome.notes
        ]
        if single_rows and singles:
            fingerprints.append(Fingerprint.of(hashes_of(np.transpose(singles))))
        return fingerprints

    @cached_property
    def _by_site(self) -> dict[Site, list[Trial]]:
        sites = defaultdict(list)
        for trial in self._trials:
            site = self._space.encode_point(trial.params).tobytes(), trial.alternatives
            sites[site].append(trial)
        return sites
