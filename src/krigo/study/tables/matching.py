"""Which rows of a table restate which trials. What follows from that is the importer's to say."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import compress, product
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from krigo.arrays import Bools, Ints
from krigo.space.variables import is_number
from krigo.study.entries import same_point
from krigo.study.tables.earlier import Held, pooled_summary
from krigo.study.tables.rows import Rows, Site, groups
from krigo.study.tables.statistics import EXACT, Precision, Rounding, Statistics
from krigo.trials import Outcome

# Trailing zeros go unwritten, so a column is taken to have at least so many digits.
BY_HAND, BY_A_FILE = 3, 6
_ENOUGH_TO_SHOW_DIGITS = 1000  # trials


@dataclass
class Match:
    found: list[tuple[list[Held], Site]] = field(default_factory=list)  # with just their rows
    missing: list[Held] = field(default_factory=list)

    @property
    def rows(self) -> Ints:
        return np.concatenate([np.arange(0), *(site.rows.ravel() for _, site in self.found)])

    @property
    def ids(self) -> Ints:
        """Of the trials found, in the order of their rows."""
        in_order = sorted(self.found, key=lambda found: found[1].rows.min())
        return np.array([held[0].trial.id for held, _ in in_order], np.intp)


class Matcher:
    """Compares rows with trials, to the digits written. With `latest`, not with older results."""

    def __init__(self, rows: Rows, ignored_notes: Collection[str], *, latest: bool) -> None:
        self._rows, self._ignored_notes, self._latest = rows, ignored_notes, latest
        self._outputs = rows.spec.outputs
        self._precisions: dict[str, Precision] = {}
        self._sites: dict[tuple[Held, int], Site | None] = {}

    def match(self, held: Sequence[Held], free: Bools, digits: int) -> Match:
        """Each trial with rows of its own among the `free` ones, which have its notes too."""
        found: list[tuple[list[Held], Site]] = []
        by_site = self._by_site(held, digits)
        rounding = self.rounding(held, digits) if by_site else EXACT
        for site, there in by_site.items():
            if any(each.results > 1 for each in there):
                found += self._match_pooled(there, site.among(free), rounding)
            else:
                found += self._match_singly(there, site.among(free), rounding)
        done = {each for run, _ in found for each in run}
        return Match(found, [each for each in held if each not in done])

    def shared(self, held: Sequence[Held], free: Bools, outputs: slice) -> float:
        """How many free rows equal rows of these trials, in their site and in these outputs.

        It is Σ min(times held, times given) over distinct results, estimated from any excerpts.
        """
        total, by_site = 0.0, self._by_site(held, BY_HAND)
        rounding = self.rounding(held, BY_HAND) if by_site else EXACT
        for site, there in by_site.items():
            given = self._rows.summary(site.among(free).rows).mean[..., outputs]
            excerpts = [each.excerpt(site.alternatives, self._outputs) for each in there]
            means, repeats, weights = map(np.concatenate, zip(*excerpts, strict=True))
            means, slack = means[..., outputs], rounding.most(means)[..., outputs]
            count = 0.0
            for equal in groups(
                np.nan_to_num(means.reshape(len(means), math.prod(means.shape[1:])))
            ):
                mean = means[equal[0]]
                is_equal = (abs(given - mean) <= slack[equal[0]]) | np.isnan(mean)
                times = is_equal.all((1, 2)).sum()
                count += weights[equal].sum() * min(1, times / repeats[equal].sum())
            total += len(site.rows) * min(count, len(given))
        return total

    def restates(self, held: Held, outcome: Outcome, site: Site, rounding: Rounding) -> Bools:
        """For each result at the site, whether it agrees with this outcome of the trial."""
        return self._agrees(held, outcome, site, self._rows.summary(site.rows), rounding)

    def versions(self, held: Held) -> list[Outcome]:
        """A table from before a correction neither undoes it nor stands in the way."""
        versions = [held.outcomes[-1], held.imported] if self._latest else held.outcomes[::-1]
        return [outcome for outcome in versions if outcome.status in ("ok", "failed")]

    def changed_notes(self, outcome: Outcome, row: int) -> list[str]:
        """The columns in which both have a note, and not the same."""
        return [
            name
            for name, note in self._rows.notes(row).items()
            if name in outcome.notes
            and name not in self._ignored_notes
            and not _is_same_note(outcome.notes[name], note)
        ]

    def site_of(self, held: Held, digits: int = BY_HAND) -> Site | None:
        """The table's site with the trial's point and alternatives, if it has one."""
        if (key := (held, digits)) not in self._sites:
            trial, space, self._sites[key] = held.trial, self._rows.space, None
            seed = trial.seed if self._rows.spec.paired and not space.dimension else None
            if index := self._index.get((frozenset(trial.alternatives), seed)):
                tree, sites = index
                distance, nearest = tree.query([*space.encode_point(trial.params), 0])
                if distance == 0 or self.is_at(held, sites[nearest].rows.item(0), digits):
                    self._sites[key] = sites[nearest]
        return self._sites[key]

    def is_at(self, held: Held, row: int, digits: int) -> bool:
        """Whether the row has the trial's point."""
        space, before, now = self._rows.space, held.trial.params, self._rows.params(row)
        for name in compress(space.names, space.continuous):
            was, rounding = before[name] or 0, self._written(name).rounding(digits)
            if abs((now[name] or 0) - was) <= rounding.most(was):
                now[name] = before[name]
        return same_point(before, now, space)

    def rounding(self, held: Sequence[Held], digits: int) -> Rounding:
        """What was done to each output, if one side is written to fewer digits."""
        some = held[:: 1 + len(held) // _ENOUGH_TO_SHOW_DIGITS]
        means = [each.excerpt(each.trial.alternatives, self._outputs)[0] for each in some]
        found = []
        for i, column in enumerate(self._rows.headings.outputs):
            before = Precision.of(np.concatenate([each[..., i].ravel() for each in means]))
            if (now := self._written(column)).digits < before.digits:
                found.append(now.rounding(digits))
            elif now.digits > before.digits >= BY_A_FILE:
                found.append(before.rounding(BY_A_FILE))
            else:
                found.append(EXACT)
        return Rounding(*np.transpose(found))

    def _match_singly(
        self, held: list[Held], site: Site, rounding: Rounding
    ) -> Iterator[tuple[list[Held], Site]]:
        """In any order. The latest results choose first, and try the rows in their own places."""
        given, is_free = self._rows.summary(site.rows), np.ones(site.results, bool)

        def restating(each: Held, outcomes: list[Outcome], among: slice) -> Iterator[int]:
            for outcome in outcomes:
                agrees = self._agrees(each, outcome, site.take(among), given.take(among), rounding)
                for i in np.flatnonzero(agrees & is_free[among]) + among.start:
                    # Files that did not record their tables mixed up the notes of equal rows.
                    if not (each.note and self.changed_notes(outcome, site.rows.item(0, i))):
                        yield i

        left = dict(enumerate(held))
        for versions, in_place in product([slice(1), slice(1, None)], [True, False]):
            for place, each in [*left.items()]:
                among = slice(place, place + 1) if in_place else slice(0, None)
                found = restating(each, self.versions(each)[versions], among)
                if (i := next(found, None)) is not None:
                    is_free[i] = False
                    yield [left.pop(place)], site.take([i])

    def _agrees(
        self, held: Held, outcome: Outcome, site: Site, given: Statistics, rounding: Rounding
    ) -> Bools:
        summary = held.summary(outcome, site.alternatives, self._outputs)
        agrees = summary.is_restated_by(given, rounding)
        if held.note or held.trial.origin != "added":
            return agrees
        # Some files hold a row with an unmeasured output as a failure, with its objective lost.
        reasons = ("a result is missing", *(f"{name} is " for name in self._outputs[1:]))
        if outcome.error.startswith(reasons):
            return np.asarray(agrees | (given.number == 0).any((1, 2)))
        # Others hold the number in a row that was marked as failed.
        is_equal = self._rows.values[site.rows[0], 0] == summary.mean.item(0)
        return np.asarray(agrees | (is_equal & self._rows.has_failed[site.rows[0]]))

    def _match_pooled(
        self, held: list[Held], site: Site, rounding: Rounding
    ) -> Iterator[tuple[list[Held], Site]]:
        """The first rows, in any order, must have the trials' count, means and sds."""
        runs = [held]
        if not held[0].note:  # they may be of several tables, of which these rows are one
            starts = np.cumsum([0, *(each.results for each in held)]).tolist()
            stops = {start: i for i, start in enumerate(starts)}
            runs += [held[i : stops.get(start + site.results, i)] for i, start in enumerate(starts)]
        for run in runs:
            if 0 < (count := sum(each.results for each in run)) <= site.results:
                first = site.take(slice(count))
                pooled = pooled_summary(run, site.alternatives, self._outputs)
                if pooled.is_restated_by(self._rows.summary(first.rows).pooled(), rounding):
                    yield run, first
                    return

    def _by_site(self, held: Sequence[Held], digits: int) -> dict[Site, list[Held]]:
        by_site = defaultdict(list)
        for each in held:
            if site := self.site_of(each, digits):
                by_site[site].append(each)
        return by_site

    @cached_property
    def _index(self) -> dict[Any, tuple[Any, list[Site]]]:
        """The points of the table's sites, by what ran there."""
        by_run = defaultdict(list)
        for site in self._rows.sites:
            by_run[frozenset(site.alternatives), site.seed].append(site)
        x = np.column_stack([self._rows.x, np.zeros(len(self._rows))])  # a tree needs a column
        return {
            key: (KDTree(x[[site.rows.item(0) for site in sites]]), sites)
            for key, sites in by_run.items()
        }

    def _written(self, column: str) -> Precision:
        if column not in self._precisions:
            self._precisions[column] = Precision.of(self._rows.numbers(column, strict=False))
        return self._precisions[column]


def _is_same_note(held: Any, given: Any) -> bool:
    """Only text, numbers and dates can be told apart after a trip through a file."""
    if not (is_number(held) and is_number(given)):
        is_plain = isinstance(given, str | date | int | float)
        return not is_plain or str(held) in (str(given), repr(given))
    if any(not math.isfinite(note) or note == int(note) for note in (held, given)):
        return bool(held == given)
    coarser = min(Precision.of(np.array([note], float)) for note in (held, given))
    return bool(abs(held - given) <= coarser.rounding(1).most(held))
