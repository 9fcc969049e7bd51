"""What each part of `minimize` is worth: python -m benchmarks.minimize.ablation

It needs `pip install coco-experiment`.
"""

import numpy as np

import krigo as kg
from benchmarks.ablation import Part, print_ablation
from krigo.models import choice, surrogate

BBOB = [(function, instance) for function in range(1, 25) for instance in range(1, 16)]
SOLVED = 1e-8  # BBOB's own final target


def bbob(number):
    """The log regret, in 2, 3 or 5 variables by turns."""
    import cocoex

    function, instance = BBOB[number]
    dimension = (2, 3, 5)[instance % 3]
    problem = cocoex.BareProblem("bbob", function, dimension, instance)
    best = kg.minimize(
        lambda **x: problem(np.array(list(x.values()))),
        {f"x{i}": (-5.0, 5.0) for i in range(dimension)},
        budget=20 + 10 * dimension,
        seed=number,
    )
    return np.log(max(best.trials["value"].min() - problem.best_value(), SOLVED))


def without_warps(typical, values, warps=surrogate.objective_warps):
    return warps(typical, values)[:1]


def without_kernel_choice(self, earlier=None, *, compare=False, fit=choice.ModelChoice.fit):
    return fit(self, earlier)


def nothing(*arguments):
    return None


OFF = {
    "trust region": ("krigo.optimize.default.trust_region_step", nothing),
    "its rotation": ("krigo.optimize.trust_region._LEAST_TO_ROTATE", np.inf),
    "restarts": ("krigo.optimize.default.restart_step", nothing),
    "output warping": ("krigo.models.surrogate.objective_warps", without_warps),
    "choice of kernel": ("krigo.models.choice.ModelChoice.fit", without_kernel_choice),
}

if __name__ == "__main__":
    parts = {name: Part(["BBOB"], dict([off])) for name, off in OFF.items()}
    print_ablation({"BBOB": (bbob, len(BBOB))}, parts)
