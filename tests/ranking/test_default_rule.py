"""The parts of the default rule, each by the effect that it is there for."""

import numpy as np

import krigo as kg
from krigo import gp
from krigo.models.separate import Separate

SPACE = {"x": (0.0, 1.0)}


def test_the_score_closes_in_on_the_contest_as_the_budget_ends(lines):
    def spread_of_score(budget):
        study = kg.Study(SPACE, kg.Rank(list(lines), models=model), budget=budget, seed=0)
        study.add_table(trials)
        score = study.result().scores({"x": x})["up"].to_numpy()
        return np.sqrt(score @ (x - x[score.argmax()]) ** 2 / score.sum())

    x, model = np.linspace(0, 1, 201), kg.GP(lengthscale=0.1, variance=0.1, mean=0.4, noise_sd=0.1)
    trials = kg.rank(lines, SPACE, budget=40, seed=0, rule="uniform").trials
    assert spread_of_score(41) < 0.8 * spread_of_score(4000)


def test_the_initial_design_crowds_towards_the_edges(lines):
    def near_an_edge(rule):
        study = kg.Study(SPACE, kg.Rank(list(lines), initial=48, rule=rule), budget=200, seed=0)
        return np.mean([abs(trial.params["x"] - 0.5) > 0.4 for trial in study.ask(48)])

    assert near_an_edge("integrated") > 0.33 > near_an_edge("gap-sur")


def test_a_jump_gets_the_rough_kernel_with_doubt_only_beside_it(rng):
    x = np.linspace(0, 1, 40)
    y = rng.normal(1.0 * (x > 0.5), 0.02, (5, 40))
    sites = [gp.Sites(x=x[:, None], size=np.full(40, 5.0), mean=y.mean(0), scatter=5 * y.var(0))]
    model = Separate([kg.GP(kernel="auto", link="identity").encoded(kg.Space(SPACE))], 1.0)
    priors = model.fit_afresh(sites)
    _, (away, beside) = model.posteriors(priors, sites)[0].predict(np.array([[0.2], [0.5]]))
    assert priors.each[0].kernel.is_rough
    assert beside > 10 * away
