"""`Sampler`: krigo's optimizer for an Optuna study."""

from krigo.integrations.versions import require

require("optuna")

from krigo.integrations.optuna.sampler import Sampler  # noqa: E402

__all__ = ["Sampler"]
