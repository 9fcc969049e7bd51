"""`Sampler`: krigo's optimizer for an Optuna study."""

try:
    from krigo.integrations.optuna.sampler import Sampler
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "krigo.integrations.optuna needs Optuna: pip install optuna", name=error.name
    ) from error

__all__ = ["Sampler"]
