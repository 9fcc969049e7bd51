"""Run a study's trials through an external program.

`command` says what to run and `output` reads what came of it. Each run has a `folder`, in which a
`supervisor` process watches it even if krigo is killed. `simulator` ties these to a trial,
and `driver` to a study; `dry_run` tries one trial outside it.
"""
