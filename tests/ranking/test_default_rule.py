"""The parts of the default rule, each by the effect that it is there for."""

import numpy as np

import krigo as kg
from krigo import gp
from krigo.models.separate import Separate

SPACE = {"x": (0.0, 1.0)}


def test_a_jump_gets_the_rough_kernel_with_doubt_only_beside_it(rng):
    x = np.linspace(0, 1, 40)
    y = rng.normal(1.0 * (x > 0.5), 0.02, (5, 40))
    sites = [gp.Sites(x=x[:, None], size=np.full(40, 5.0), mean=y.mean(0), scatter=5 * y.var(0))]
    model = Separate([kg.GP(kernel="auto", link="identity").encoded(kg.Space(SPACE))], 1.0)
    priors = model.fit_afresh(sites)
    _, (away, beside) = model.posteriors(priors, sites)[0].predict(np.array([[0.2], [0.5]]))
    assert priors.each[0].kernel.is_rough
    assert beside > 10 * away
