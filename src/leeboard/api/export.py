"""`export`: runs as JSON Lines, with all that the store holds of them."""

import json
import os
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TextIO

from leeboard.api.outputs import check_file, written_whole
from leeboard.api.runs import RunSummary, find_runs, summarise
from leeboard.errors import LeeboardError
from leeboard.files.text import PathLike
from leeboard.runtime.store import Store, StoredRun, StorePath
from leeboard.runtime.store_file import MIGRATIONS, is_database


def export(*runs: str, out: PathLike | TextIO, store: StorePath = None) -> list[RunSummary]:
    """Write runs to a file or an open stream: for each, a line of its own and one an event.

    A run that is still going is written as far as it has come. Returns the runs.
    """
    with Store(store) as opened:
        found = find_runs(opened, runs)
        summaries = [summarise(opened, stored) for stored in found]
        if not isinstance(out, str | os.PathLike):
            out.writelines(_lines(opened, found))
            return summaries
        path = check_file(out, "runs.jsonl")
        own = str(path.resolve()) in (f"{opened.path}-wal", f"{opened.path}-shm")
        if own or (path.exists() and is_database(path.resolve())):
            raise LeeboardError(f"{path} is a database, and is never written over. Name another.")
        with written_whole(path, mode=0o600) as file:  # As private as the store.
            file.writelines(_lines(opened, found))
    return summaries


def _lines(store: Store, runs: Sequence[StoredRun]) -> Iterator[str]:
    for run in runs:
        events = store.count(run.id)
        yield _line(
            leeboard_export=len(MIGRATIONS),
            run=run.id,
            kind=run.kind,
            created=run.created,
            title=run.title,
            events=events,
            spec=store.spec(run.id),
        )
        for each in islice(store.events(run.id), events):
            yield _line(
                run=run.id, seq=each.seq, type=each.type, key=each.key, at=each.at, data=each.data
            )


def _line(**fields: object) -> str:
    return json.dumps(fields) + "\n"
