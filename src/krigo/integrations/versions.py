"""Name the library that an integration lacks, or has too old a release of."""

import re
from importlib import import_module

# By module: the package, and its oldest release that has all that we call.
OLDEST = {"optuna": ("optuna", "5.1"), "sklearn": ("scikit-learn", "1.9")}


def require(module: str) -> None:
    package, oldest = OLDEST[module]
    need = f"krigo.integrations.{module} needs {package}"
    try:
        installed = import_module(module).__version__
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{need}: pip install {package}", name=error.name) from error
    if _release(installed) < _release(oldest):
        raise ImportError(
            f"{need} {oldest} or later, not {installed}: pip install --upgrade {package}",
            name=module,
        )


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]
