"""Adding a table to a study so that every result counts once.

Values cannot tell a repeated row from a repeated result, so no row is dropped on a guess. Rows are
known only as those of the table's own source, as the study's own trials, or as the whole of an
earlier table with which an unnamed one begins. In doubt, the table is refused.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from krigo.arrays import Bools
from krigo.space.variables import is_number
from krigo.study.entries import Conflict, placed
from krigo.study.recorder import ImportStatus, Recorder
from krigo.study.tables.earlier import (
    EarlierTable,
    Held,
    earlier_tables,
    excerpt_note,
    pooled_summary,
)
from krigo.study.tables.matching import BY_A_FILE, BY_HAND, Match, Matcher
from krigo.study.tables.rows import Rows, Site
from krigo.study.tables.statistics import EXACT
from krigo.trials import Name, Outcome, check_added
from krigo.trials.trial import TABLE

PAST = "past"  # the source of `past=`
_LONG = 2000  # rows, beyond which those at one site become one trial
_EXCERPT = 256  # results of a long table that are kept, to notice when much of it comes again
_TELLING = 10  # distinct results, which do not all come again by chance


class TableConflict(Conflict):
    """A table is neither plainly new nor an earlier one continued."""


@dataclass(frozen=True)
class Imported:
    """What became of a table's rows."""

    statuses: Sequence[ImportStatus] = field(repr=False)  # one for each row
    withdrawn: int = 0  # earlier rows that a correction took back
    copy_of: str | None = None  # another source with the same rows, which now count twice

    @property
    def added(self) -> int:
        return self._count("added", "told")

    @property
    def known(self) -> int:
        return self._count("known", "noted")

    @property
    def corrected(self) -> int:
        return self._count("corrected")

    @property
    def skipped(self) -> int:
        """The rows without a result."""
        return self._count("skipped")

    def _count(self, *statuses: ImportStatus) -> int:
        return sum(map(self.statuses.count, statuses))

    def __repr__(self) -> str:
        rarer = {name: getattr(self, name) for name in ("corrected", "withdrawn", "skipped")}
        words = "".join(f", {count:,} {name}" for name, count in rarer.items() if count)
        return f"Rows: {self.added:,} added, {self.known:,} known already{words}."


def import_rows(
    rows: Rows, recorder: Recorder, source: str | None, batch: Collection[int], *, new: bool
) -> Imported:
    """With `new`, no row is known, and the source stands for this table from now on.

    `batch` has the ids of the trials whose results are in the same sheet.
    """
    return _Import(rows, recorder, source, batch).run(new) if rows.size else Imported([])


class _Import:
    def __init__(
        self, rows: Rows, recorder: Recorder, source: str | None, batch: Collection[int]
    ) -> None:
        self._batch, self._digits = batch, BY_A_FILE if recorder.correct else BY_HAND
        self._rows, self._recorder, self._source = rows, recorder, source
        is_paired = bool(rows.spec.paired and rows.space.dimension)
        self._pools = len(rows) > _LONG or is_paired or bool(rows.spec.tails)
        check_added(len(rows.sites) if self._pools else len(rows), rows.space, rows.spec)
        # The candidates' own values replace those of a table.
        known = recorder.queue.whole_spec.known_in(rows.space)
        self._matcher = Matcher(rows, known, latest=recorder.correct)
        self._free: Bools = np.ones(len(rows), bool)  # the rows that nothing accounts for yet
        self._statuses = np.full(len(rows), "added", object)
        self._note: dict[str, Any] = {"table": recorder.next_id, "source": source}
        # What only the next trial to be recorded need say.
        self._once: dict[str, Any] = {"batch": sorted(batch)} if batch else {}
        self._withdrawn = 0
        self._copy_of: str | None = None

    def run(self, new: bool) -> Imported:
        if not new:
            same, other = self._own_trials()
            self._take(Match([([held], site) for held, site in same]))
            known, tables = (
                {held.trial.id for held, _ in same},
                earlier_tables(self._recorder.history),
            )
            for table in tables:
                table.held = [held for held in table.held if held.trial.id not in known]
            self._compare_with(tables)
            # Rows that a study has imported may have the ids and seeds of other trials in it.
            self._tell([(held, site) for held, site in other if self._free[site.rows].all()])
        self._add_the_rest()
        statuses = np.full(self._rows.size, "skipped", object)
        statuses[self._rows.in_table] = self._statuses
        return Imported(statuses.tolist(), self._withdrawn, self._copy_of)

    def _own_trials(self) -> tuple[list[tuple[Held, Site]], list[tuple[Held, Site]]]:
        """The trials whose id, seed and point some rows have: with their results, and without."""
        rows, history, matcher = self._rows, self._recorder.history, self._matcher
        seeds, by_trial = rows.headings.detail("seed"), defaultdict[int, dict[Name, int]](dict)
        for row in range(len(rows)) if seeds else ():
            number, name = rows.cell(row, "id"), rows.alternative(row)
            trial = history.trials.get(number) if is_number(number) else None
            if (
                trial
                and name in trial.alternatives
                and rows.cell(row, seeds) == trial.seed_of(name)
            ):
                by_trial[trial.id].setdefault(name, row)
        claimed = []
        for number, found in by_trial.items():
            held = Held.of(history.trials[number], history)
            names = tuple(name for name in held.trial.alternatives if name in found)
            claimed.append((held, Site(names, None, np.array([[found[n]] for n in names]))))
        same, other = list[tuple[Held, Site]](), list[tuple[Held, Site]]()
        rounding = (
            matcher.rounding([held for held, _ in claimed], self._digits) if claimed else EXACT
        )
        for held, site in claimed:
            agrees = any(matcher.restates(held, o, site, rounding) for o in matcher.versions(held))
            if all(matcher.is_at(held, row, self._digits) for row in site.rows.ravel().tolist()):
                (same if agrees else other).append((held, site))
            elif agrees and self._recorder.correct and not held.is_withdrawn:  # it has been moved
                self._recorder.take_back(held.trial)
                self._withdrawn += site.rows.size
        return same, other

    def _tell(self, claimed: list[tuple[Held, Site]]) -> None:
        """Give the study's own trials the results that their rows have."""
        for held, site in claimed:
            result, is_open = (
                self._rows.result(site),
                held.outcomes[-1].status in ("pending", "lost"),
            )
            with placed(result.place):
                if site.alternatives != held.trial.alternatives:
                    raise ValueError(f"trial {held.trial.id} needs a row for each alternative")
                if not (is_open or self._recorder.correct):
                    difference = self._recorder.difference([held.trial], [result])
                    raise TableConflict(f"trial {held.trial.id} {difference}")
            self._recorder.record(held.trial.id, result.outcome)
            self._account_for(site, "told" if is_open else "corrected")

    def _compare_with(self, tables: list[EarlierTable]) -> None:
        source = self._source
        if same := [table for table in tables if source is not None and table.source == source]:
            match = self._matcher.match(same[-1].held, self._free, self._digits)
            # A lab's next batch is often written over the last one.
            is_next_batch = (
                self._batch and same[-1].batch and same[-1].batch.isdisjoint(self._batch)
            )
            if match.found or not is_next_batch:
                self._continue(same[-1], match)
            return
        tables = sorted((table for table in tables if table.held), key=lambda table: -table.rows)
        if source is not None:
            copied = (t for t in tables if t.is_recorded and self._as_beginning(t, is_sure=True))
            self._copy_of = next(map(str, copied), None)
            tables = [table for table in tables if not table.is_recorded]
        others = self._after_continuing(tables)
        if not self._free.any():
            return
        # A correction may change any of the results.
        may_differ = self._recorder.correct and source is None and bool(self._free.all())
        for outputs in [slice(None), *[slice(1), slice(0)] * may_differ]:
            if alike := [table for table in others if self._shares_most(table, outputs)]:
                if self._recorder.correct and len(alike) == 1:
                    self._continue(
                        alike[0], self._matcher.match(alike[0].held, self._free, self._digits)
                    )
                    return
                raise TableConflict(
                    f"most rows of this table equal those of {alike[0]}, and values cannot tell "
                    f"whether they are the same results or new ones"
                )

    def _after_continuing(self, tables: list[EarlierTable]) -> list[EarlierTable]:
        """Take the earlier table that these rows begin with, if any. The others are returned."""
        if len(tables) > 1:
            in_order = sorted((held for t in tables for held in t.held), key=lambda h: h.trial.id)
            if match := self._as_beginning(EarlierTable(0, None, in_order), is_sure=True):
                self._take(match)
                return []
        for table in tables:
            if match := self._as_beginning(table) or self._as_part(table):
                self._continue(table, match)
                return [other for other in tables if other is not table]
        return tables

    def _as_beginning(self, table: EarlierTable, *, is_sure: bool = False) -> Match | None:
        """If the rows begin with the whole of that table: row for row, or beyond all chance."""
        if table.rows > self._free.sum():
            return None
        first = self._free & (self._free.cumsum() <= table.rows)
        is_pooled = any(held.results > 1 for held in table.held)
        for held in [table.held[:1]] * (not is_pooled) + [table.held]:  # most fail at the first
            if (match := self._matcher.match(held, first, BY_A_FILE)).missing:
                return None
        if self._is_beyond_chance(match):
            return match
        if self._source not in (None, PAST) and len(np.unique(self._rows.values[first, 0])) <= 2:
            return None  # it is said to be another table, and so few values may well agree
        digests = [held.note["digests"] for held in table.held if "digests" in held.note]
        if digests:
            given = self._rows.digests(first)
            is_in_order = all(given.get(name, text) == text for name, text in digests[-1].items())
        else:
            is_in_order = bool((np.diff(match.ids) > 0).all())
        return match if is_in_order and not is_sure else None

    def _as_part(self, table: EarlierTable) -> Match | None:
        """If the rows are all among results whose tables were not recorded, as one of those."""
        if table.is_recorded:
            return None
        match = Match(self._matcher.match(table.held, self._free, BY_A_FILE).found)
        if len(match.rows) < self._free.sum():
            return None
        is_a_run = self._source is None and (np.diff(match.ids) == 1).all()
        return match if self._source == PAST or is_a_run or self._is_beyond_chance(match) else None

    def _is_beyond_chance(self, match: Match) -> bool:
        """Whether the rows have many distinct results, which their sites alone do not decide."""
        values, rows = self._rows.values[:, 0], np.zeros(len(self._rows), bool)
        rows[match.rows] = True
        replicated = [
            site.rows for each in self._rows.sites if (site := each.among(rows)).results > 1
        ]
        is_random = not replicated or any(np.ptp(values[each], axis=1).any() for each in replicated)
        return is_random and len(np.unique(values[rows])) >= _TELLING

    def _shares_most(self, table: EarlierTable, outputs: slice) -> bool:
        count = self._matcher.shared(table.held, self._free, outputs)
        if not table.is_recorded:  # it may hold far more than the table that these rows continue
            rows = self._matcher.match(table.held, self._free, BY_HAND).rows
            if self._free.argmax() in rows:
                return True
            count = max(count, len(rows))
        return bool(count > min(table.rows, self._free.sum()) / 2)

    def _continue(self, table: EarlierTable, match: Match) -> None:
        self._take(match)
        # What the user has withdrawn may be gone from the table too.
        missing = [held for held in match.missing if not held.is_withdrawn or self._left_at(held)]
        if not self._recorder.correct:
            self._refuse_changes(table, missing)
        if table.is_recorded:
            self._note = {"table": table.number, "source": table.source}
        elif adopted := [held.trial.id for run, _ in match.found for held in run]:
            self._note["table"], self._once["with"] = min(adopted), adopted
        is_whole = self._source is not None or len(self._rows) >= table.rows
        for held in missing:
            is_there, edited = bool(self._matcher.site_of(held)), self._left_at(held)
            result = self._rows.result(edited) if edited and held.results == 1 else None
            if edited and result and self._recorder.alike([held.trial], [result]):
                self._recorder.replace(held.trial, self._labelled(result.outcome, held.note))
                self._account_for(edited, "corrected")
            # Of results whose tables were not recorded, those at other sites may be another's.
            elif (is_there or is_whole) if table.is_recorded else (is_there and held.results > 1):
                self._recorder.take_back(held.trial)
                self._withdrawn += held.rows

    def _left_at(self, held: Held) -> Site | None:
        """The first free result at the trial's site, which may be its row, edited."""
        site = self._matcher.site_of(held)
        return left.take([0]) if site and (left := site.among(self._free)).results else None

    def _refuse_changes(self, table: EarlierTable, missing: list[Held]) -> None:
        before = f"{table} was given before with other rows"
        for held in missing:
            if held.results == 1 and (edited := self._left_at(held)):
                result = self._rows.result(edited)
                difference = self._recorder.difference([held.trial], [result])
                if names := self._matcher.changed_notes(held.imported, edited.rows.item(0)):
                    difference = f"has another {names[0]!r}"
                raise TableConflict(
                    f"{result.place}: {before}, and trial {held.trial.id} {difference}"
                )
        if missing:
            trial = missing[0].trial
            raise TableConflict(
                f"{before}: those of trial {trial.id}, at {trial.params}, are missing or edited"
            )
        removed = [held for held in table.removed if held.results == 1]
        for (held, *_), site in self._matcher.match(removed, self._free, self._digits).found:
            place = self._rows.place(site.rows.item(0))
            raise TableConflict(
                f"{place}: a correction took this row out, as trial {held.trial.id}"
            )

    def _take(self, match: Match) -> None:
        """Count the rows as known, and keep what has been measured or noted since."""
        outputs = self._rows.spec.outputs
        for run, site in match.found:
            self._account_for(site, "known")
            held, current = run[0], run[0].outcomes[-1]
            is_changed = any(each.outcomes[-1] is not each.imported for each in run)
            if is_changed or len(site.rows) < len(held.trial.alternatives):
                continue
            had = pooled_summary(run, site.alternatives, outputs).number > 0
            has_more = (had != self._rows.summary(site.rows).number.any(0)).any()
            if has_more and site.results > 1:
                for each in run:
                    self._recorder.take_back(each.trial)
                self._free[site.rows], self._statuses[site.rows] = True, "noted"
            elif has_more:
                self._recorder.replace(held.trial, self._rows.result(site).outcome)
                self._statuses[site.rows] = "noted"
            elif site.rows.size == 1 and (notes := self._new_notes(current, site.rows.item())):
                self._recorder.replace(
                    held.trial, current._replace(notes={**current.notes, **notes})
                )
                self._statuses[site.rows] = "noted"

    def _new_notes(self, outcome: Outcome, row: int) -> dict[str, Any]:
        known = {*outcome.notes, *(outcome.moments.outputs if outcome.moments else ())}
        return {name: note for name, note in self._rows.notes(row).items() if name not in known}

    def _account_for(self, site: Site, status: ImportStatus) -> None:
        self._free[site.rows], self._statuses[site.rows] = False, status

    def _add_the_rest(self) -> None:
        rows, trials = self._rows, list[Site]()
        for whole in rows.sites:
            site = whole.among(self._free)
            trials += rows.alike(site) if self._pools else map(site.take, np.c_[: site.results])
        if self._pools and trials:
            self._once["digests"] = rows.digests(np.ones(len(rows), bool))
        for site in sorted(trials, key=lambda site: site.rows.min()):
            proposal, outcome, _ = rows.result(site)
            details = {}
            if site.results > 1:
                size = min(site.results, 2 + _EXCERPT * site.rows.size // len(rows))
                details = excerpt_note(rows.summary(site.rows).mean, rows.spec.outputs, size)
            self._recorder.add(proposal, self._labelled(outcome, details))

    def _labelled(self, outcome: Outcome, details: dict[str, Any]) -> Outcome:
        note, self._once = details | self._note | self._once, {}
        return outcome._replace(notes={**outcome.notes, TABLE: note})
