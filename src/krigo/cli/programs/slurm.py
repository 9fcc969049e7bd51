"""Why Slurm ended a job. Only its notices tell: srun gives 143 for most causes, and 0 for some."""

import re
from pathlib import Path

from krigo.cli.programs.output import NoResult
from krigo.trials import Retry

_TAIL = 100_000  # bytes
_NOTICE = re.compile(
    r"\*\*\* (?:STEP|JOB) .*CANCELLED .*DUE TO (TIME LIMIT|PREEMPTION|NODE FAILURE|JOB REQUEUE)"
    r"|srun: error: (Node failure) on "
)


def check_not_cancelled(errors: Path) -> None:
    """Raise NoResult if the job ran out of time, and Retry if it lost its nodes."""
    if not errors.exists():  # the program has tidied its folder
        return
    with errors.open("rb") as log:
        log.seek(max(0, errors.stat().st_size - _TAIL))
        notice = _NOTICE.search(log.read().decode(errors="replace"))
    if notice:
        cause = (notice[1] or notice[2]).lower()
        raise (NoResult if cause == "time limit" else Retry)(f"Slurm ended it ({cause})")
