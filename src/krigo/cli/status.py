"""How a study stands, in words for people and as data for scripts."""

import json
import math
from dataclasses import asdict
from typing import Any, get_args

from krigo.optimize import Decisions, Front, Optimum
from krigo.ranking import Ranking, Selection
from krigo.study import Study
from krigo.trials.trial import Status

Answer = Optimum | Decisions | Front | Ranking | Selection

_FAILURES_SHOWN = 5


def status_data(study: Study[Any], result: Answer) -> dict[str, Any]:
    data = {
        "goal": study.goal.identity["kind"],
        "objective": study.goal.trial_spec.outputs[0],
        "budget": study.budget,
        "spent": study.spent,
        "stop_reason": result.stop_reason,
        "trials": {status: result.status_counts[status] for status in get_args(Status)},
        "failures": _failures(result),
        "cautions": result.cautions,
    }
    answered = result.has_answer
    if not isinstance(result, Selection):
        data["model_check"] = asdict(result.model_check) if answered else None
    if isinstance(result, Front):
        best = result.best()
        return data | {
            "objectives": result.objectives,
            "points": result.points.reset_index().to_dict("records"),
            "compromise": None if best is None else best.to_dict() | {"id": int(str(best.name))},
            "hypervolume": result.hypervolume,
        }
    data["expected_loss"] = result.expected_loss if answered else None
    if isinstance(result, Optimum):
        interval = result.interval if answered else None
        return data | {"params": result.params, "value": result.value, "interval": interval}
    if isinstance(result, Decisions):
        examples = result.examples.to_dict("records") if answered else None
        chances = {name: getattr(result, name) for name in ("decided_share", "break_probability")}
        return data | {"value": result.value, "examples": examples} | chances
    data["samples"] = result.samples
    data["error_probability"] = result.error_probability if answered else None
    if isinstance(result, Selection):
        table = result.contenders().reset_index(names="alternative") if answered else None
        return data | {
            "best": result.best,
            "contenders": None if table is None else table.to_dict("records"),
        }
    shares = result.shares.iloc[: len(result.alternatives)].to_dict() if answered else None
    if result.limits:
        data["break_probability"] = result.break_probability if answered else None
    return data | {"shares": shares}


def status_in_words(study: Study[Any], result: Answer) -> str:
    lines = [repr(result)]
    if study.budget is not None:
        pending = len(study.pending)
        awaited = f", with {pending} pending trial{'s' * (pending > 1)}" if pending else ""
        lines += ["", f"Budget: {study.spent:,.10g} of {study.budget:,} used{awaited}"]
    if failures := _failures(result):
        shown = failures[-_FAILURES_SHOWN:]
        lines += ["", f"Failures (the last {len(shown)} of {len(failures)}):"]
        for failure in shown:
            # A traceback's last line names the error.
            reason = failure["error"].rpartition("\n")[2]
            lines.append(f"  trial {failure['id']} {failure['status']}: {reason}")
    return "\n".join(lines)


def to_json(data: Any) -> str:
    """Strict JSON, in which a number that is not finite is null."""
    return json.dumps(_finite(data), indent=2, allow_nan=False)


def _failures(result: Answer) -> list[dict[str, Any]]:
    trials = result.trials.drop_duplicates("id")
    # The reason is the last column, whose name gives way to a variable or output called "error".
    each = zip(trials["id"].tolist(), trials["status"], trials.iloc[:, -1], strict=True)
    return [
        {"id": number, "status": status, "error": error}
        for number, status, error in each
        if status in ("failed", "lost")
    ]


def _finite(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_finite(value) for value in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data
