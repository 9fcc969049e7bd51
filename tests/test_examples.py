import runpy
import sys
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parent.parent / "examples"


def run_example(name, monkeypatch, *arguments, **constants):
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    main = runpy.run_path(str(EXAMPLES / name))["main"]
    main.__globals__.update(constants)
    return main()


def test_the_tuned_svm_is_accurate_and_within_its_limit(tmp_path, monkeypatch, capsys):
    example, picture = runpy.run_path(str(EXAMPLES / "tune_svm.py")), tmp_path / "svm.png"
    monkeypatch.setattr(sys, "argv", ["tune_svm.py", "--budget", "7", "--plot", str(picture)])
    best = example["main"]()

    again = example["train"](**best.params)
    assert again["error rate"] == best.value < 0.08
    assert again["support vectors"] <= example["MOST_SUPPORT_VECTORS"]
    assert (best.trials["support vectors"] > example["MOST_SUPPORT_VECTORS"]).any()
    assert "7 trials. " in capsys.readouterr().out
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_the_bounds_on_the_bermudan_option_enclose_its_value(monkeypatch, capsys):
    arguments = "--budget", "200000", "--paths", "30000"
    lower, upper = run_example("bermudan_option.py", monkeypatch, *arguments)

    assert 13.3 < lower.value < 13.902 + 4 * lower.standard_error
    assert 13.902 - 4 * upper.standard_error < upper.value < 14.8
    printed = capsys.readouterr().out
    assert "[140, 80]: stop" in printed
    assert "[105, 95]: continue" in printed


def test_the_gas_store_buys_low_and_sells_high(monkeypatch, capsys):
    arguments = "--budget", "100000", "--paths", "2000"
    estimate = run_example("gas_storage.py", monkeypatch, *arguments, WEEKS=8)

    assert estimate.value > 10 * estimate.standard_error  # Holding throughout earns nothing.
    printed = capsys.readouterr().out
    assert "price of 2.0: inject" in printed
    assert "price of 4.5: withdraw" in printed


def test_the_help_desk_needs_more_staff_as_calls_come_faster(monkeypatch, capsys):
    ranking = run_example("staffing.py", monkeypatch, "--budget", "400", "--workers", "2")

    quiet, busy = ranking.choose({"rate": [4.5, 13.0]})
    assert quiet.startswith("two")
    assert busy == "four agents"
    assert ranking.trials["replicates"].sum() == 400
    assert "calls an hour: four agents" in capsys.readouterr().out


def test_a_percentile_of_late_answers_takes_more_agents(monkeypatch):
    options = "--percentile", "95", "--budget", "2500", "--workers", "1"
    ranking = run_example("staffing.py", monkeypatch, *options)

    assert "95% quantile of late" in str(ranking)
    assert ranking.choose({"rate": [5.5]}).item() in ("three agents", "four agents")
    assert ranking.choose({"rate": [13.0]}).item() is None


def test_the_robust_filter_is_cheap_and_rarely_bad(monkeypatch, capsys):
    run_example("robust_filter.py", monkeypatch, "--budget", "10000")

    printed = capsys.readouterr().out
    assert float(printed.partition("\ncents: ")[2].split()[0]) < 6  # the tightest parts cost 17
    assert float(printed.rpartition(": ")[2].strip("%\n")) < 1.2


def test_the_shop_reorders_sooner_when_demand_or_the_lead_time_is_greater(monkeypatch):
    best = run_example("inventory.py", monkeypatch, "--budget", "400")

    chosen = best.choose({"demand": [8.0, 20.0, 20.0], "lead_time": [2, 2, 6]})
    assert chosen["reorder_point"].is_monotonic_increasing
    assert (chosen["up_to"] - chosen["reorder_point"]).between(20, 250).all()


def test_the_drugs_fit_is_that_of_least_squares_and_forecasts(monkeypatch, capsys):
    fit = run_example("drug_kinetics.py", monkeypatch)

    assert abs(fit.params["absorption"] - 1.78) < 0.05
    assert 0.3 < fit.predict()["mean"].iloc[-1] < 1.5
    assert "The half-life is " in capsys.readouterr().out


def test_the_dikes_chance_is_that_of_a_direct_integral(monkeypatch):
    risk = run_example("dike.py", monkeypatch)

    rng = np.random.default_rng(0)
    laws = runpy.run_path(str(EXAMPLES / "dike.py"))["INPUTS"]
    _, friction, below, above = (law.rvs(400_000, rng) for law in laws.values())
    most = 300 * friction * np.sqrt((above - below) / 5000) * (58.5 - below) ** (1 / 0.6)
    assert abs(risk.break_probability / laws["flow"].sf(most).mean() - 1) < 0.1
