"""Run a study's trials through an external program.

`command` says what to run and `output` reads what came of it. Each run has a `folder`, in which a
`supervisor` process sees it through whatever becomes of krigo. `simulator` ties these to a trial,
and `driver` to a study.
"""
