"""Tune a classifier of breast tumours, with a limit on its support vectors.

Fewer support vectors make a smaller and faster model. Needs scikit-learn.

    python examples/tune_svm.py
"""

import argparse

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import krigo as kg

FEATURES, LABELS = load_breast_cancer(return_X_y=True)
MOST_SUPPORT_VECTORS = 60

SPACE = {
    "kernel": kg.Choice(["rbf", "poly"]),
    "degree": kg.Integer(2, 5, when={"kernel": ["poly"]}),
    "C": kg.Real(1e-2, 1e3, log=True),
    "gamma": kg.Real(1e-4, 1.0, log=True),
}


def train(kernel, degree, C, gamma):
    svm = SVC(kernel=kernel, C=C, gamma=gamma, coef0=1)
    if degree is not None:
        svm.set_params(degree=degree)
    model = make_pipeline(StandardScaler(), svm).fit(FEATURES, LABELS)
    return {
        "error rate": 1 - cross_val_score(model, FEATURES, LABELS, cv=5).mean(),
        "support vectors": len(svm.support_),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--budget", type=int, default=30, help="how many settings to try")
    parser.add_argument("--plot", metavar="FILE", help="save a picture of the model")
    arguments = parser.parse_args()

    best = kg.minimize(
        train,
        SPACE,
        objective="error rate",
        limits={"support vectors": (None, MOST_SUPPORT_VECTORS)},
        deterministic=True,  # the folds are the same in every run
        budget=arguments.budget,
        seed=0,
        verbose=True,
    )
    if arguments.plot:
        best.plot(variables=["C", "gamma"]).savefig(arguments.plot)
    return best


if __name__ == "__main__":
    main()
