"""An optimization in words: its closing summary."""

import textwrap
from collections.abc import Mapping
from itertools import compress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from krigo.optimize.modelled import ModelledResult
    from krigo.optimize.result import Optimum


def heading(result: "ModelledResult", over: str, title: str = "") -> list[str]:
    counts = result.status_counts
    others = "".join(
        f", {count} {status}" for status, count in counts.most_common() if status != "ok"
    )
    title = title or f"{'Maximum' if result.maximize else 'Minimum'} of {result.objective}"
    return [f"{title} over {over}", f"{counts['ok']} runs ok{others}; {result.stop_in_words}", ""]


def tail(result: "ModelledResult") -> list[str]:
    has_failed = result.has_model and result.model_check.verdict == "overconfident"
    return [*(textwrap.wrap(str(result.model_check), 88) if has_failed else []), *result.cautions]


def summary(optimum: "Optimum") -> str:
    lines, counts = heading(optimum, ", ".join(optimum.space.names)), optimum.status_counts
    observed = optimum.best("observed")
    if optimum.params is None:
        lines.append(
            "No point is known to be feasible." if "ok" in counts else "No run has succeeded yet."
        )
    elif optimum.interval[0] == optimum.interval[1]:
        lines.append(f"Best: {optimum.value:.6g} at {_point(optimum, optimum.params)}")
    else:
        low, high = optimum.interval
        lines.append(f"Recommended: {_point(optimum, optimum.params)}")
        lines.append(f"  estimated at {optimum.value:.6g} (90% interval {low:.6g} to {high:.6g})")
    for name, (mean, sd) in optimum.limited_outputs.items():
        lines.append(f"  with {name} = {mean:.6g}" + f" (sd {sd:.2g})" * bool(sd))
    if observed and not optimum.deterministic:
        where = _point(optimum, observed.params)
        lines.append(f"Best single run, perhaps by luck: {observed.value:.6g} at {where}")
    if optimum.params is not None and optimum.stop_reason != "exhausted":
        lines.append(
            f"Expected loss: {optimum.expected_loss:.2g}, by which another point may be better"
        )
    return "\n".join([*lines, *tail(optimum)])


def cell(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _point(optimum: "Optimum", params: Mapping[str, Any]) -> str:
    """Less the variables that are inactive."""
    active = optimum.space.active(optimum.space.encode_point(params)[None])[0]
    return ", ".join(
        f"{name}={cell(params[name])}" for name in compress(optimum.space.names, active)
    )
