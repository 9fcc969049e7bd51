"""How a study stands, in words for people and as data for scripts."""

import json
import math
from dataclasses import asdict
from typing import Any, get_args

from krigo.study import Study
from krigo.study.result import Result
from krigo.trials.trial import Status

_FAILURES_SHOWN = 5


def status_data(study: Study[Any], result: Result) -> dict[str, Any]:
    summary = result.summary
    return {
        "goal": study.goal.identity["kind"],
        "objective": study.goal.trial_spec.outputs[0],
        "budget": study.budget,
        "spent": study.spent,
        "stop_reason": result.stop_reason,
        "trials": {status: result.status_counts[status] for status in get_args(Status)},
        "failures": _failures(study),
        "headline": summary.headline,
        "figures": [asdict(figure) for figure in summary.figures],
        "certainty": summary.certainty,
        "cautions": summary.cautions,
        **summary.data,
    }


def status_in_words(study: Study[Any], result: Result) -> str:
    lines = [repr(result)]
    if study.budget is not None:
        pending = len(study.pending)
        awaited = f", with {pending} pending trial{'s' * (pending > 1)}" if pending else ""
        lines += ["", f"Budget: {study.spent:,.10g} of {study.budget:,} used{awaited}"]
    if failures := _failures(study):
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


def _failures(study: Study[Any]) -> list[dict[str, Any]]:
    return [
        {"id": number, "status": outcome.status, "error": outcome.error}
        for number, outcome in sorted(study.history.outcomes.items())
        if outcome.status in ("failed", "lost")
    ]


def _finite(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_finite(value) for value in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data
