"""Every result counts once, whatever the values: through Python and through the command."""

import contextlib
import tempfile
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import krigo as kg
from krigo.cli import app
from krigo.study import Conflict, Entry, Run
from krigo.study.tables import importer

STUDY = 'goal = "minimize"\n[variables]\nx = { low = 0.0, high = 1.0 }'
VALUES = [
    st.sampled_from([0.0, 1.0]),
    st.integers(68, 72).map(float),
    st.integers(695, 705).map(lambda tenths: tenths / 10),
]


def tables(count):
    def of(values):
        rows = st.lists(st.tuples(st.sampled_from([0.2, 0.5]), values), min_size=1, max_size=8)
        return st.lists(rows, min_size=count, max_size=count)

    return st.sampled_from(VALUES).flatmap(of)


def frame(rows):
    return pd.DataFrame(rows, columns=["x", "value"])


class ByTable:
    def __init__(self):
        self.study = kg.Study({"x": (0.0, 1.0)}, kg.Minimize(), seed=0)

    def tell(self, rows, source=None, **options):
        """How many rows were added, and how many known."""
        imported = self.study.add_table(frame(rows), source=source, **options)
        return imported.added, imported.known


class ByEntries(ByTable):
    def tell(self, rows, source=None, **options):
        entries = [Entry(None, [Run({"x": x}, {"value": value})]) for x, value in rows]
        statuses = self.study.enter(entries, source=source, **options)
        return statuses.count("added"), statuses.count("known")


class ByCommand:
    def __init__(self):
        Path("s.toml").write_text(STUDY)

    @property
    def study(self):
        return kg.load("s.krigo")

    def tell(self, rows, source, correct=False):
        frame(rows).to_csv(f"{source}.csv", index=False)
        words = ["tell", "s.toml", f"{source}.csv", *["--correct"] * correct]
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        if result.exit_code:
            raise Conflict(result.output)
        added, known = result.output.partition(": ")[2].split(", ")[:2]
        return int(added.split()[0]), int(known.split()[0])


@contextlib.contextmanager
def opened(door, pooled):
    """With `pooled`, even these few rows are kept as a long log's would be."""
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(importer, "_LONG", 0 if pooled else importer._LONG)
        patch.setattr(kg.Optimum, "cautions", [])  # which would fit a model each time
        yield door()


def assert_holds(door, rows):
    trials = door.study.trials.query("status == 'ok'")
    held = trials.assign(total=trials.value * trials.replicates).groupby("x")
    expected = frame(rows).groupby("x")["value"]
    assert held["replicates"].sum().to_dict() == expected.size().to_dict()
    assert held["total"].sum().to_dict() == pytest.approx(expected.sum().to_dict())


# Older Hypothesis looks for its generator's referrers, and cannot see those that `gc.freeze` froze.
pytestmark = pytest.mark.filterwarnings("ignore:It looks like `register_random`")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=20)
every_door = pytest.mark.parametrize("door", [ByTable, ByEntries, ByCommand])


@every_door
@seeded
@given(tables(3), st.booleans())
def test_tables_of_different_sources_lose_no_row(door, days, pooled):
    days.append(days[0])
    with opened(door, pooled) as door:
        for number, rows in enumerate(days):
            assert door.tell(rows, f"day {number}") == (len(rows), 0)
        assert_holds(door, [row for rows in days for row in rows])


@every_door
@seeded
@given(tables(3), st.booleans(), st.randoms(use_true_random=False))
def test_a_source_told_again_adds_only_its_further_rows(door, parts, pooled, random):
    first, other, more = parts
    with opened(door, pooled) as door:
        door.tell(first, "log")
        door.tell(other, "other")
        assert door.tell(random.sample(first, len(first)), "log") == (0, len(first))
        assert door.tell(first + more, "log") == (len(more), len(first))
        assert door.tell(first + more, "log") == (0, len(first + more))
        assert_holds(door, first + other + more)


@every_door
@seeded
@given(tables(2), st.booleans())
def test_a_source_with_other_rows_is_refused_until_it_is_called_a_correction(door, both, pooled):
    before, now = both
    with opened(door, pooled) as door:
        door.tell(before, "log")
        with contextlib.suppress(Conflict):
            door.tell(now, "log")
            assert not Counter(before) - Counter(now)
            before = now
        assert_holds(door, before)
        door.tell(now, "log", correct=True)
        assert_holds(door, now)


@pytest.mark.parametrize("door", [ByTable, ByEntries])
@settings(seeded, max_examples=100)
@given(tables(2), st.booleans(), st.booleans())
def test_an_unnamed_table_is_added_whole_or_continued_or_refused(door, both, grown, pooled):
    first, second = both[0], both[0] * grown + both[1]
    shared = (Counter(first) & Counter(second)).total()
    with opened(door, pooled) as door:
        door.tell(first)
        if second[: len(first)] == first:
            assert door.tell(second) == (len(second) - len(first), len(first))
            assert_holds(door, second)
        elif shared > min(len(first), len(second)) / 2:
            with pytest.raises(Conflict, match="cannot tell"):
                door.tell(second)
            assert_holds(door, first)
        else:
            assert door.tell(second) == (len(second), 0)
            assert_holds(door, first + second)
