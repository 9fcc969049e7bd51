"""Adding a table of past results to a study, without counting a row twice."""

from itertools import starmap
from typing import NamedTuple

import numpy as np

from krigo.arrays import Floats, Ints
from krigo.checks import warn
from krigo.space import Table
from krigo.study.added import Added
from krigo.study.entries import placed, read_past_table
from krigo.study.fingerprints import Pair, equals_singleton, repeats_rows, tied_share
from krigo.study.logs import Log
from krigo.study.past import MAY_COUNT_TWICE, PastImporter
from krigo.study.recorder import Recorder
from krigo.trials import Trial

_LONG = 2000  # rows, beyond which those at one site become one trial
_MAY_HAVE_SKIPPED = (
    "rows of this table that equal earlier results count as those results. Its values are too "
    "often equal to show whether they are. If they are new, give one table of the earlier rows "
    "followed by these"
)
_MAY_BE_NEW = (
    "some rows of this table equal earlier results, and its values are too often equal to show "
    "whether they are new. Nothing was added. Give one table of the earlier rows followed by the "
    "new ones"
)
_EDITED = "this log was added before, but with other rows for trial {}"
_OVERLAPS = (
    "some rows of this table were added before. Give only new rows, or the whole log with its new "
    "rows at the end. A correction keeps only this table's rows in place of trials such as {}"
)


def import_table(table: Table, recorder: Recorder) -> None:
    """A trial for each row, or for each site of a long or paired log."""
    space, spec = recorder.queue.space, recorder.queue.spec
    log = Log(table, space, spec)
    if log.is_summary or (spec.paired and not space.dimension):
        log.check()
        PastImporter(recorder).enter(list(log.row_by_row()))
        return
    added = Added(space, spec, recorder.history)
    if spec.paired or len(log.rows) > _LONG:
        log.check()
        # With few rows to a site there is little to gain, and there are notes to lose.
        if spec.paired or len(log.sites) <= len(log.rows) / 2:
            _SiteImport(log, added, recorder).run()
            return
    results = read_past_table(table, space, spec)
    # Single rows can be matched one by one, but not those inside a site's trial.
    if repeats_rows(added.pairs(results, reduced=True)):
        log.check()
        _SiteImport(log, added, recorder).run()
        return
    pairs = added.pairs(results, reduced=False)
    statuses = PastImporter(recorder).enter(results)
    if _may_match_by_chance(pairs):
        has_skipped = {"known", "noted"} & set(statuses)
        if has_skipped and not (recorder.correct or all(starmap(_has_same_start, pairs))):
            raise ValueError(_MAY_BE_NEW)
        warn(_MAY_HAVE_SKIPPED)


def _has_same_start(held: Floats, given: Floats) -> bool:
    """Whether the shorter one's values, in any order, are the first of the other."""
    count = min(len(held), len(given))
    return np.array_equal(np.sort(held[:count]), np.sort(given[:count]), equal_nan=True)


def _may_match_by_chance(pairs: list[Pair]) -> bool:
    """Not if the table starts with the earlier rows, in their order."""
    if all(np.array_equal(held, given[: len(held)]) for held, given in pairs):
        return False
    has_ties = tied_share(np.concatenate([held for held, _ in pairs])) >= 0.5
    return has_ties and repeats_rows(pairs) is None


class _Site(NamedTuple):
    rows: Ints  # of the log, with a line of them for each alternative
    before: list[Trial]  # those that were added there
    known: list[Trial]  # those of them whose samples the rows start with

    @property
    def new_rows(self) -> Ints:
        return self.rows[:, _samples(self.known) :]

    @property
    def others(self) -> list[Trial]:
        known = {trial.id for trial in self.known}
        return [trial for trial in self.before if trial.id not in known]

    @property
    def agrees(self) -> bool:
        return len(self.known) == len(self.before)


class _SiteImport:
    """A log that was given before starts, at each site, with the samples that it had then."""

    def __init__(self, log: Log, added: Added, recorder: Recorder) -> None:
        self._log, self._added, self._recorder = log, added, recorder

    def run(self) -> None:
        log = self._log
        sites = [self._matched(rows, self._added.at(log.site_of(rows))) for rows in log.sites]
        repeats = repeats_rows([self._pair(site.before, site.rows) for site in sites])
        is_retold = repeats or self._mostly_agree(sites)
        if repeats is None and not (is_retold and self._recorder.correct):
            is_retold = all(site.agrees for site in sites)
            if any(site.new_rows.size for site in sites):
                warn(_MAY_HAVE_SKIPPED if is_retold else MAY_COUNT_TWICE)
        sites = self._settled(sites) if is_retold else [s._replace(known=[]) for s in sites]
        for site in sites:
            if site.new_rows.size:
                self._recorder.add(*log.reduced(site.new_rows)[:2])

    def _matched(self, rows: Ints, before: list[Trial]) -> _Site:
        """Other logs may have added to the same site, before this one or between its parts."""

        def starts_with(rows: Ints, trials: list[Trial]) -> bool:
            return self._log.starts_with(rows, self._added.counted(trials))

        def chain(trials: list[Trial]) -> list[Trial]:
            known, count = [], 0
            for trial in trials:
                if starts_with(rows[:, count:], [trial]):
                    known.append(trial)
                    count += trial.replicates
            return known

        if not before or starts_with(rows, before):
            return _Site(rows, before, before)
        starts = [i for i, trial in enumerate(before) if not i or self._added.is_reduced(trial)]
        return _Site(rows, before, max((chain(before[i:]) for i in starts), key=_samples))

    def _settled(self, sites: list[_Site]) -> list[_Site]:
        """Refuse old rows that are edited or out of place, or withdraw them for a correction."""
        unclear = [i for i, site in enumerate(sites) if site.new_rows.size and not site.agrees]
        pairs = {i: self._pair(sites[i].others, sites[i].new_rows) for i in unclear}
        if self._mostly_agree(sites):
            difference, replaced = _EDITED, {i: sites[i].before for i in unclear}
        else:
            repeats = repeats_rows([*pairs.values()])
            if repeats is None and all(sites[i].known for i in unclear):
                warn(MAY_COUNT_TWICE)
                return sites
            if repeats is False:
                return sites
            difference, replaced = _OVERLAPS, self._overlapped({i: sites[i] for i in unclear})
        for i, trials in replaced.items():
            row = equals_singleton(*pairs[i]).argmax() if difference == _OVERLAPS else 0
            with placed(self._log.place(sites[i].new_rows[0, row])):
                self._recorder.supersede(trials, difference.format(trials[0].id))
        return [s._replace(known=[]) if i in replaced else s for i, s in enumerate(sites)]

    def _overlapped(self, sites: dict[int, _Site]) -> dict[int, list[Trial]]:
        """The trials to replace, at each site where the new rows may include old ones."""

        def may_repeat(trial: Trial, site: _Site) -> bool:
            return repeats_rows([self._pair([trial], site.new_rows)]) is not False

        found = {
            i: site.known + own
            for i, site in sites.items()
            if (own := [trial for trial in site.others if may_repeat(trial, site)])
        }
        return found or {i: site.before for i, site in sites.items()}

    def _mostly_agree(self, sites: list[_Site]) -> bool:
        """In another log, a few sites may agree by chance, and so may most if events are rare."""
        agreeing = [site for site in sites if site.before and site.agrees]
        old_rows = (site.rows[:, : _samples(site.before)] for site in agreeing)
        same = sum(rows.shape[1] for rows in old_rows if not self._log.is_uneventful(rows))
        return bool(agreeing) and same >= sum(_samples(s.before) for s in sites if not s.agrees)

    def _pair(self, trials: list[Trial], rows: Ints) -> Pair:
        given = self._log.fingerprint(rows) if trials else np.empty(0)
        return self._added.fingerprint(trials), given


def _samples(trials: list[Trial]) -> int:
    return sum(trial.replicates for trial in trials)
