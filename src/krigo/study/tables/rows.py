"""The one reader of a table of results, whether its rows are samples or means, paired or not.

n   rows that have a result
k   alternatives that ran together
m   results at a site: rows, or in a paired table sets of rows
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np

from krigo.arrays import Bools, Floats, Ints
from krigo.space import Params, Space, Table
from krigo.space.tables import columns_of
from krigo.space.variables import is_missing, plain
from krigo.study.entries import MARKED_AS_FAILED, ExternalResult, placed, timed
from krigo.study.status import MARKS, read_status
from krigo.study.tables.headings import Headings
from krigo.study.tables.statistics import Statistics
from krigo.trials import Moments, Name, Proposal, TrialSpec
from krigo.trials.results import outcome_of, read_samples
from krigo.trials.table import difference_column
from krigo.trials.trial import SEED_GROUPS, derive_seed


@dataclass(frozen=True, eq=False)
class Site:
    """The rows that could share a trial."""

    alternatives: tuple[Name, ...]
    seed: int | None  # in a paired ranking without inputs, where each seed is a trial
    rows: Ints  # (k, m), in the order written

    @property
    def results(self) -> int:
        return int(self.rows.shape[1])

    def take(self, results: Any) -> "Site":
        return Site(self.alternatives, self.seed, self.rows[:, results])

    def among(self, rows: Bools) -> "Site":
        return self.take(rows[self.rows].all(0))


def _numbered(row: int) -> str:
    return f"row {row} of the table of results"


class Rows:
    """A table's rows that have a result, checked and on arrays.

    `place` names a row for errors, and `notes` has further ones for each row.
    """

    def __init__(
        self,
        table: Table,
        space: Space,
        spec: TrialSpec,
        place: Callable[[int], str] = _numbered,
        notes: Sequence[Mapping[str, Any]] = (),
    ) -> None:
        import pandas as pd

        spec.check_takes_tables()
        if spec.tails and set(spec.modelled) <= set(columns_of(table)):  # as a study's own has
            spec = replace(spec, outputs=(*dict.fromkeys(spec.outputs + spec.modelled),), tails={})
        self.space, self.spec, self._place = space, spec, place
        self._given_notes, self._notes = notes, dict[int, dict[str, Any]]()
        columns = space.table_columns(table, columns_of(table))
        # Left to itself, pandas would turn None among text into NaN.
        frame = pd.DataFrame({n: pd.Series(c, dtype=c.dtype) for n, c in columns.items()})
        self.headings = headings = Headings(list(frame), space, spec)
        needed = [*headings.outputs, *["alternative"] * headings.is_ranking]
        for name in [*needed, *["seed"] * spec.paired] if len(frame) else ():
            if name not in frame:
                raise ValueError(f"the table of results has no column {name!r}")

        self._frame, self.size = frame, len(frame)
        self._keep_those_with_results()
        self.x = self._points()
        self.position = self._alternatives()
        self.values = np.transpose([self.numbers(name) for name in headings.outputs])
        self.has_failed: Bools = (
            self._is_marked | np.isnan(self.values[:, 0]) | np.isinf(self.values).any(1)
        )
        self._replicates = self._count_replicates()
        for tail in spec.tails.values():
            rule = f"makes the row a mean, which does not show {tail}: give a row for each sample"
            self._refuse(self._replicates > 1, "replicates", rule)
        is_measured = ~np.isnan(self.values) & ~self.has_failed[:, None]
        number = self._replicates[:, None] * is_measured
        self._summary = Statistics(number, np.where(is_measured, self.values, 0), self._sds(number))
        self._seconds = self.numbers(headings.detail("seconds"))

    def __len__(self) -> int:
        return len(self._frame)

    def place(self, row: int) -> str:
        return self._place(self.in_table[row])

    def cell(self, row: int, column: Any) -> Any:
        return plain(self._cells[column][row]) if column in self._cells else None

    def numbers(self, column: str | None, *, strict: bool = True) -> Floats:
        """NaN where a cell is empty, and throughout if there is no such column."""
        import pandas as pd

        if column not in self._frame:
            return np.full(len(self), np.nan)
        cells = self._frame[column]
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
        if strict and not pd.api.types.is_numeric_dtype(cells):
            is_text = np.array([isinstance(cell, str) for cell in cells], bool)
            is_other = np.isnan(numbers) & cells.notna().to_numpy()
            self._refuse(is_text | is_other, column, "must be a number")
        return numbers

    def alternative(self, row: int) -> Name:
        return self.spec.alternatives[self.position[row]]

    def params(self, row: int) -> Params:
        names = (name for name in self.space.names if name in self._cells)
        return self.space.check({name: plain(self._cells[name][row]) for name in names})

    def notes(self, row: int) -> dict[str, Any]:
        if row not in self._notes:
            self._notes[row] = self._read_notes(row)
        return self._notes[row]

    def _read_notes(self, row: int) -> dict[str, Any]:
        cells = dict(self._given_notes[self.in_table[row]] if self._given_notes else {})
        cells |= {str(name): self.cell(row, name) for name in self.headings.notes}
        if self._is_marked[row]:  # what was measured all the same
            objective, *others = self.spec.outputs
            each = zip([f"measured {objective}", *others], self.values[row].tolist(), strict=True)
            cells |= {name: value for name, value in each if not np.isnan(value)}
        return {name: cell for name, cell in cells.items() if not is_missing(cell) and str(cell)}

    def summary(self, rows: Ints) -> Statistics:
        """Of the results in these (k, m) rows. A pair fails as a whole."""
        is_sound = ~np.any(self.has_failed[rows.T, None], axis=1, keepdims=True)
        return Statistics(*(each * is_sound for each in self._summary.take(rows.T)))

    @cached_property
    def sites(self) -> list[Site]:
        """In the order of their first rows."""
        spec = self.spec
        if not spec.paired:
            return [self._site(rows[None]) for rows in groups(self.x, self.position)]
        if not len(self):
            return []
        self._refuse(self._frame["seed"].isna().to_numpy(), "seed", "must say which are paired")
        if not self.space.dimension:
            seeds = np.array([*map(_as_seed, self._frame["seed"].tolist())])
            each = groups(self.position, seeds)
            return [self._site(rows[None], seeds.item(rows[0])) for rows in each]
        sites = [self._site(rows) for point in groups(self.x) for rows in self._paired(point)]
        if not any(len(site.alternatives) > 1 for site in sites):
            self._refuse(np.ones(len(self), bool), "seed", "pairs no two rows of this table")
        return sorted(sites, key=lambda site: site.rows.min())

    def alike(self, site: Site) -> list[Site]:
        """Its results in groups that failed or measured alike, as those of one trial must."""
        if site.results < 2:
            return [site] * site.results
        is_measured = self.summary(site.rows).number.reshape(site.results, -1) > 0
        return [*map(site.take, groups(is_measured, self._is_marked[site.rows].any(0)))]

    def result(self, site: Site) -> ExternalResult:
        """One trial for results that are `alike`."""
        rows, seed = self._by_seed(site)
        first, is_marked = rows.item(0), self._is_marked[rows].any()
        size = int(self._replicates[rows[0]].sum())
        is_measured = ~np.isnan(self.values[rows[:, 0]])
        is_measured[:, 0] = True
        outputs = tuple(np.array(self.spec.outputs, object)[is_measured.any(0)])
        samples = []
        for values, measured in zip(self.values[rows], is_measured, strict=True):
            columns = dict(zip(self.spec.outputs, values.T, strict=True))
            needed = tuple(np.array(self.spec.outputs, object)[measured])
            samples.append(read_samples({n: columns[n] for n in outputs}, len(values), needed))
            if is_marked:
                samples[-1].outputs[outputs[0]] = np.full(len(values), np.nan)
                samples[-1].error = MARKED_AS_FAILED
        spec = replace(self.spec.forgiving() if is_marked else self.spec, outputs=outputs[:1])
        with placed(place := self.place(first)):
            proposal = Proposal(
                self.params(first),
                site.alternatives,
                size,
                "added",
                self.spec.paired or seed is not None,
                seed,
            )
            # Means are checked as if they were samples.
            as_samples = proposal._replace(replicates=rows.shape[1]).numbered(-1, 0)
            outcome = outcome_of(as_samples, samples, spec)
            if outcome.moments is None or self.has_failed[rows].any():
                outcome = outcome._replace(status="failed", moments=None)
                outcome = outcome._replace(dropped=size * (spec.on_error == "drop"))
            elif size > rows.shape[1]:
                outcome = outcome._replace(moments=self._pooled(site, outputs))
            if outcome.moments and rows.shape[1] > 1 and seed and seed == self._recurring_seed:
                outcome = outcome._replace(moments=self._in_seed_groups(outcome.moments, rows))
            seconds = self._seconds[rows[0]].sum()
            outcome = timed(outcome, None if np.isnan(seconds) else seconds)
        notes = self.notes(first) if rows.size == 1 else {}
        return ExternalResult(proposal, outcome._replace(notes={**outcome.notes, **notes}), place)

    def dropped(self) -> int:
        """The replicates of the rows that failed. It raises if `result` would."""
        for row in np.flatnonzero(self.has_failed & ~self._is_marked)[:1]:
            self.result(self._site(np.array([[row]])))
        return int(self._replicates @ self.has_failed)

    def _by_seed(self, site: Site) -> tuple[Ints, int | None]:
        """Its rows, and a seed that other sites have too if they ran on the same ones."""
        is_shared = self.spec.shares_seeds or self._recurring_seed is not None
        if not is_shared or self._seeds is None or (seeds := self._seeds[site.rows[0]]).min() < 0:
            return site.rows, site.seed
        order = seeds.argsort(kind="stable")
        if len(seeds) == 1:
            return site.rows, seeds.item()
        return site.rows[:, order], self._recurring_seed or derive_seed(*seeds[order].tolist())

    @cached_property
    def _seeds(self) -> Ints | None:
        """Each row's, or −1, if seeds may pair rows at a point."""
        import pandas as pd

        column, spec = self.headings.detail("seed"), self.spec
        if not (column and (spec.shares_seeds or spec.paired) and self.space.dimension):
            return None
        codes, labels = pd.factorize(self._cells[column])
        seeds = [-1 if is_missing(label) else _as_seed(label) for label in map(plain, labels)]
        return np.asarray(np.array([*seeds, -1])[codes])

    @cached_property
    def _recurring_seed(self) -> int | None:
        """One for the whole table, if its seeds are used at several points."""
        if (seeds := self._seeds) is None:
            return None
        distinct, first, same = np.unique(seeds, return_index=True, return_inverse=True)
        recurs = (self.x != self.x[first[same]])[seeds >= 0].any()
        return derive_seed(*distinct.tolist()) if recurs else None

    def _in_seed_groups(self, moments: Moments, rows: Ints) -> Moments:
        """With batches that hold the same seeds at every point, whichever rows are missing."""
        assert self._seeds is not None
        kept = [self.spec.outputs.index(name) for name in moments.outputs]
        means = self.values[rows][..., kept].swapaxes(1, 2).reshape(len(moments.mean), -1)
        totals = (means - moments.mean[:, None]) * self._replicates[rows[0]]
        groups = np.eye(SEED_GROUPS)[self._seeds[rows[0]] % SEED_GROUPS]
        return replace(moments, batches=totals @ groups)

    def digests(self, rows: Bools) -> dict[str, str]:
        """Of each output in these rows, in their order, whatever a file has done to the points."""
        site: Ints = np.zeros(len(self), np.intp)
        for number, each in enumerate(self.sites):
            site[each.rows] = number
        site = np.unique(site[rows], return_inverse=True)[1]
        means = self._summary.mean[rows] + 0.0  # which turns −0.0 into 0.0
        return {
            name: blake2b(
                np.append(site, values).astype("<f8").tobytes(), digest_size=8
            ).hexdigest()
            for name, values in zip(self.spec.outputs, means.T, strict=True)
        }

    def _pooled(self, site: Site, outputs: tuple[str, ...]) -> Moments:
        """The moments of all the samples behind some means."""
        rows, kept = site.rows, [self.spec.outputs.index(name) for name in outputs]
        size, sd = self._replicates[rows[0]], self._summary.sd[rows][..., kept]
        means = self.values[rows][..., kept].swapaxes(1, 2).reshape(-1, len(size))
        mean = means @ (size / size.sum())
        within = np.diag(((size - 1) @ sd**2).ravel())
        for i, output in enumerate(outputs if len(rows) > 1 else ()):
            columns = (difference_column(output, name, self.spec) for name in site.alternatives)
            if all(names := [*map(self.headings.detail, columns)]):
                # Cov(a, b) = (Var a + Var b − Var(a − b)) / 2
                apart = np.array([self._cells[name][rows] for name in names], float)
                level = sd[..., i] ** 2
                covariance = np.nan_to_num(level + level[:, None] - apart**2) / 2
                within[i :: len(kept), i :: len(kept)] = covariance @ (size - 1)
        deviations = means - mean[:, None]
        return Moments(outputs, int(size.sum()), mean, within + size * deviations @ deviations.T)

    @cached_property
    def _cells(self) -> dict[Any, Any]:
        return {name: column.to_numpy() for name, column in self._frame.items()}

    def _keep_those_with_results(self) -> None:
        import pandas as pd

        self.in_table: Ints = np.arange(self.size)  # each row's number there
        codes, cells = pd.factorize(self._frame.get("status", pd.Series([""] * self.size)))
        words = []
        for code, cell in enumerate(cells):
            with placed(f"{self.place(int((codes == code).argmax()))}, column 'status'"):
                words.append(read_status(cell))
        status = pd.Series(np.array([*words, ""])[codes])
        mark, objective = status.map(MARKS), self._frame.get(self.headings.outputs[0], status)
        is_open = status.isin(["pending", "lost"]) & objective.isna()
        kept = ~(is_open | (mark == "skipped")).to_numpy()
        self._frame, self.in_table = self._frame[kept], self.in_table[kept]
        self._is_marked: Bools = (mark == "failed").to_numpy()[kept]

    def _points(self) -> Floats:
        try:
            return (
                self.space.encode(self._frame) if len(self) else np.empty((0, self.space.dimension))
            )
        except ValueError:
            for row in range(len(self)):
                with placed(self.place(row)):
                    self.params(row)
            raise

    def _alternatives(self) -> Ints:
        if not (self.headings.is_ranking and len(self)):
            return np.zeros(len(self), np.intp)
        positions = self.spec.positions
        # A file gives numbers back as text, if other names are text.
        found = self._frame["alternative"].map(
            {str(n): i for n, i in positions.items()} | positions
        )
        self._refuse(found.isna().to_numpy(), "alternative", f"must be one of {tuple(positions)}")
        return found.to_numpy(np.intp)

    def _count_replicates(self) -> Floats:
        count = np.nan_to_num(self.numbers("replicates"), nan=1, posinf=0)
        self._refuse((count < 1) | (count % 1 != 0), "replicates", "must be a whole number")
        dropped = self.numbers(self.headings.detail("dropped") if self.headings.is_export else None)
        return np.where(self.has_failed, count, count - np.nan_to_num(dropped))

    def _sds(self, number: Floats) -> Floats:
        sds, frame = np.zeros(number.shape), self._frame
        for i in np.flatnonzero((number > 1).any(0)):
            output, wanted = self.headings.outputs[i], f"{self.spec.outputs[i]} sd"
            value = self.numbers(self.headings.with_sd, strict=False)
            is_value = np.array_equal(value, self.numbers(output), equal_nan=True)
            wanted = "sd" if is_value and wanted not in frame else wanted
            if not (column := self.headings.detail(wanted)):
                raise ValueError(f"a table of means of replicates needs a column {wanted!r}")
            sds[:, i] = np.where(number[:, i] > 1, self.numbers(column), 0)
            self._refuse(~((sds[:, i] >= 0) & (sds[:, i] < np.inf)), column, "must be 0 or more")
        return sds

    def _site(self, rows: Ints, seed: int | None = None) -> Site:
        return Site(tuple(map(self.alternative, rows[:, 0])), seed, rows)

    def _paired(self, rows: Ints) -> list[Ints]:
        """One point's rows, with a table of them for each set of alternatives on one seed."""
        import pandas as pd

        seed = pd.factorize(self._cells["seed"][rows])[0]
        counts = np.zeros((seed.max() + 1, len(self.spec.costs)), int)
        np.add.at(counts, (seed, self.position[rows]), 1)
        rule = "must have at most one row of each alternative at its point"
        self._refuse(counts.max(1)[seed] > 1, "seed", rule, rows)
        tables = []
        for seeds in groups(counts):
            is_in = np.isin(seed, seeds)
            order = np.lexsort([seed[is_in], self.position[rows[is_in]]])
            tables.append(table := rows[is_in][order].reshape(-1, len(seeds)))
            is_unequal = self._replicates[table] != self._replicates[table[0]]
            self._refuse(is_unequal.ravel(), "replicates", "must be equal in a pair", table.ravel())
        return tables

    def _refuse(self, wrong: Bools, column: Any, rule: str, rows: Ints | None = None) -> None:
        if wrong.any():
            row = int(wrong.argmax() if rows is None else rows[wrong.argmax()])
            raise ValueError(f"{self.place(row)}: {column} {self.cell(row, column)!r} {rule}")


def groups(*keys: Any) -> Sequence[Ints]:
    """The rows that are equal in all these columns or arrays of columns, by their first rows."""
    import pandas as pd

    if len(keys[0]) < 2:
        return [np.arange(1)] * len(keys[0])
    table: pd.DataFrame = pd.DataFrame(np.column_stack([np.zeros(len(keys[0])), *keys]))
    group = table.groupby(list(table), sort=False).ngroup().to_numpy()
    order = np.argsort(group, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(group[order])) + 1)


def _as_seed(label: Any) -> int:
    if isinstance(label, float) and label.is_integer():  # as a spreadsheet may give it back
        label = int(label)
    is_ours = isinstance(label, int) and 0 <= label < 2**31
    return label if is_ours else derive_seed(*str(label).encode())
