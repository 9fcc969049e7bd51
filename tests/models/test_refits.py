from krigo.models.refits import Refits, round_down


def test_round_down_keeps_the_leading_binary_digits():
    assert sorted({round_down(n, 3) for n in range(32, 65)}) == [32, 40, 48, 56, 64]
    assert [round_down(n, 1) for n in (0, 1, 7, 8, 100)] == [0, 1, 4, 8, 64]


def test_a_fit_does_not_depend_on_which_were_asked_for_before(rng):
    def lineage(count, earlier):
        return (*(earlier or ()), count)

    used = Refits(lineage)
    for count in rng.integers(10, 300, 200).tolist():
        assert used(count) == Refits(lineage)(count)


def test_a_run_fits_each_count_once():
    fitted = []
    refits = Refits(lambda count, earlier: fitted.append(count))
    for count in range(1, 100):
        refits(count)
        refits(count)
    assert fitted == list(range(1, 100))
