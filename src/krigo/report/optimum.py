"""An optimization's answer, and how sure it is, in plain words."""

from krigo.optimize import Optimum
from krigo.optimize.result import Point
from krigo.report import words
from krigo.report.content import Answer, Figure, Summary, Verdict
from krigo.report.fit import judge, rank_correlation
from krigo.report.variables import at_an_edge, free_names, settings_table
from krigo.report.words import band, counted, listed, rounded, shown


def summarize_optimum(optimum: Optimum) -> Summary:
    goal = f"the {'highest' if optimum.maximize else 'lowest'} {optimum.objective}"
    if limits := [f"{name} {band(*sides)}" for name, sides in optimum.limits.items()]:
        goal += f", with {listed(limits)}"
    question = f"Which settings give {goal}?"
    state = words.state(optimum.trials, optimum.stop_reason)
    # Runs from before a limit was added lack its output, and do not count.
    if not (optimum.trials["status"] == "ok").any() or set(optimum.limits) - set(optimum.trials):
        return Summary(question, state, Answer(words.no_result(optimum.trials)))
    best = optimum.recommended
    return Summary(
        question, state, _answer(optimum, best) if best else _none(optimum), _fit(optimum)
    )


def _answer(optimum: Optimum, best: Point) -> Answer:
    name, (low, high) = optimum.objective, best.interval
    if optimum.deterministic and best.trial is not None:
        value, basis = shown(best.value), f"measured in trial {best.trial}"
        headline = f"The best settings found give {name} = {value}."
        certainty = "The results are taken to be free of noise, so a repeat should give the same."
    else:
        value, start, end = (rounded(v, (high - low) / 2) for v in (best.value, low, high))
        basis = f"90% interval: {start} to {end}"
        headline = f"With the recommended settings, {name} is about {value}."
        certainty = (
            f"On average, {name} there lies between {start} and {end}, with 90% probability."
        )
        if noise := optimum.noise_sd:
            certainty += f" A single run varies around that by about ±{rounded(noise, noise)}."
        if best.trial is None:
            certainty += " These settings come from the model, and have not been run."
        else:
            certainty += f" These are the settings of trial {best.trial}."
    if optimum.stop_reason != "exhausted":
        certainty += " Settings that were not tried may be better still."
    cautions = []
    if edges := at_an_edge(optimum.space, best.params):
        cautions.append(
            f"The answer lies at the edge of the range of {listed(edges)}. "
            "If that range can be widened, there may be more to gain."
        )
    figures = [Figure(name, value, basis), *_limited_outputs(optimum, best)]
    return Answer(
        headline, figures, settings_table(optimum.space, best.params), certainty, cautions
    )


def _limited_outputs(optimum: Optimum, best: Point) -> list[Figure]:
    run = optimum.trials[optimum.trials["id"] == best.trial]
    figures = []
    for name, sides in optimum.limits.items():
        if optimum.deterministic and len(run):
            value, basis = shown(run[name].item()), "measured"
        else:
            mean, _, low, high = optimum.predict([best.params], name).to_numpy()[0].tolist()
            value, margin = (rounded(v, (high - low) / 2) for v in (mean, (high - low) / 2))
            basis = f"estimated to ±{margin}"
        figures.append(Figure(name, value, f"{basis}; must be {band(*sides)}"))
    return figures


def _none(optimum: Optimum) -> Answer:
    done = optimum.trials[optimum.trials["status"] == "ok"]
    figures = []
    for name, (low, high) in optimum.limits.items():
        values = done[name].dropna().to_numpy(float)
        if met := int(((low <= values) & (values <= high)).sum()):
            detail = f"met in {met:,} of {counted(len(values), 'trial')}"
        else:
            nearest = values[abs(values - values.clip(low, high)).argmin()]
            detail = f"never met; the nearest was {shown(nearest)}"
        figures.append(Figure(f"Limit on {name}", band(low, high), detail))
    return Answer(
        "No settings are known to meet all the requirements.",
        figures,
        certainty=f"That does not prove that there are none: more trials, looser limits or a wider "
        f"range of {listed(free_names(optimum.space) or optimum.space.names)} may find some.",
    )


def _fit(optimum: Optimum) -> Verdict:
    # These are the last columns. A variable may have taken one of their names.
    value, predicted, z = optimum.leave_one_out().iloc[:, -3:].to_numpy(float).T
    return judge(z, rank_correlation(value, predicted))
