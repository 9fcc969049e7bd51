"""Start a study in a file, or go on with the one that is there."""

import time
from os import PathLike

from krigo.space import Space
from krigo.study.settings import Settings, check_same_study, check_still_fits
from krigo.study.store import FileStore


def open_store(
    path: str | PathLike[str], space: Space, given: Settings, *, keep_seed: bool
) -> FileStore:
    """The store, with the given settings as its latest. With `keep_seed`, a stored seed stays."""
    store = FileStore(path, create=True)
    with store.writing() as change:
        stored = store.settings[-1][1] if store.settings else None
        if stored is not None:
            check_same_study(stored, given, store.path)
            check_still_fits(store.history.trials.values(), space, store.path)
            if keep_seed:
                given = given | {"seed": stored["seed"]}
        if given != stored:
            change.settings.append((time.time(), given))
    return store
