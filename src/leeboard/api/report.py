"""One HTML file that explains a run, a log or a folder of logs."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from leeboard.api.checked import check_conversation, check_truth
from leeboard.api.outputs import check_file, written_whole
from leeboard.api.runs import read_result
from leeboard.api.sources import STDIN, Source, find_run, find_sources, names_a_run, read_source
from leeboard.errors import LeeboardError
from leeboard.files.text import PathLike
from leeboard.reports.charts import save_chart
from leeboard.reports.collection import talks_page
from leeboard.reports.dialogue import PAGE_BYTES
from leeboard.reports.page import Page, charts_in
from leeboard.reports.rendering import render
from leeboard.reports.runs import run_page, side_by_side
from leeboard.reports.subject import Subject
from leeboard.reports.talks import Episode, Talk, read_talk
from leeboard.runtime.store import Store, StorePath
from leeboard.transcripts import Conversation
from leeboard.wording import listed

_FORMATS = ("svg", "png")
_ERRORS_SHOWN = 10


@dataclass(frozen=True, slots=True)
class Report:
    out: Path
    verdict: str
    """The sentence at the top of the page."""
    figures: tuple[Path, ...] = ()
    errors: tuple[str, ...] = ()
    """What was wrong with each file that could not be read."""

    def to_json(self) -> dict[str, Any]:
        return {
            "out": str(self.out),
            "verdict": self.verdict,
            "figures": [str(path) for path in self.figures],
            "errors": list(self.errors),
        }


def report(
    *targets: PathLike,
    out: PathLike,
    figures: PathLike | None = None,
    figure_format: str = "svg",
    only: str | None = None,
    truth: float | None = None,
    words_only: bool = False,
    store: StorePath = None,
) -> Report:
    """Write a page that opens offline. A target is a run's id, a log, a folder, or `-` for stdin.

    `figures` names a folder in which to save each figure too, as "svg" or "png". `only` keeps the
    conversations whose names hold that text. `truth` and `words_only` are as in `check`. A bad file
    among good ones is listed in `errors`; if nothing can be read, `LeeboardError` is raised.
    """
    if not targets:
        raise LeeboardError("Name a run, a log or a folder to report on.")
    check_truth(truth)
    if figure_format.lower() not in _FORMATS:
        raise LeeboardError(f"--figure-format must be svg or png, not {figure_format!r}.")
    path = check_file(out, "report.html")
    folder = None if figures is None else Path(figures).expanduser()
    given = [os.fspath(target) for target in targets]
    names = [name for name in given if not names_a_run(name)]
    embeddings = not words_only
    errors: list[str] = []
    with Store(store) as opened:
        runs = list(dict.fromkeys(find_run(opened, name) for name in filter(names_a_run, given)))
        sources = find_sources(names)
        inputs = [opened.path, *(Path(source.name) for source in sources)]
        _check_places(path, folder, inputs)
        room = PAGE_BYTES // (len(runs) + bool(sources))

        def keep(_: int, name: str) -> bool:
            return _is_wanted(name, only)

        pages = [
            run_page(Subject(opened, run.title, read_result(opened, run), embeddings, room, keep))
            for run in runs
        ]
        if sources:
            talks = _talks(sources, only, truth, embeddings, store, errors)
            if logs := talks_page(listed(names), talks, embeddings, room=room):
                pages.append(logs)
            elif not errors:
                missing = f"has {only!r} in its name" if only else f"was found in {listed(names)}"
                errors.append(f"No conversation {missing}.")
    if not pages:
        raise LeeboardError("\n".join(errors[:_ERRORS_SHOWN]))
    page = pages[0] if len(pages) == 1 else side_by_side(pages)
    page = replace(page, notes=[*_unread(errors), *page.notes])
    with written_whole(path) as file:
        file.write(render(page))
    saved = _save_figures(page, folder, figure_format.lower(), inputs) if folder else ()
    return Report(path, page.verdict, tuple(saved), tuple(errors))


def _is_wanted(name: str, only: str | None) -> bool:
    return only is None or only.casefold() in name.casefold()


def _check_places(path: Path, folder: Path | None, inputs: Sequence[Path]) -> None:
    _spare(inputs, path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise LeeboardError(f"A report's name must end in .html, which {path} does not.")
    if folder and folder.exists() and not folder.is_dir():
        raise LeeboardError(f"{folder} is a file. Name a folder for the figures.")


def _spare(inputs: Sequence[Path], output: Path) -> None:
    if output.exists() and any(os.path.exists(i) and output.samefile(i) for i in inputs):  # noqa: PTH110
        raise LeeboardError(f"{output} is an input, and is never written over. Name another file.")


def _talks(
    sources: Sequence[Source],
    only: str | None,
    truth: float | None,
    embeddings: bool,
    store: StorePath,
    errors: list[str],
) -> Iterator[Talk]:
    for source in sources:
        try:
            for conversation in read_source(source, store):
                origin = "standard input" if source.name == STDIN else conversation.source
                name = f"{origin} · {conversation.title}" if conversation.title else origin
                if _is_wanted(name, only):
                    yield _talk(name, conversation, truth, embeddings)
        except LeeboardError as error:
            if not source.is_no_log(error):
                errors.append(str(error))


def _talk(name: str, log: Conversation, truth: float | None, embeddings: bool) -> Talk:
    if log.beliefs is None:
        talk = read_talk(name, log.turns, embeddings)
        return replace(talk, notes=[*log.notes, *talk.notes])
    checked = check_conversation(log, truth=truth)
    notes = list(checked.notes)
    if (fit := checked.fit) and fit.good:
        notes.append(
            f"The moves fit a verifier {fit.delay} rounds late with a dose of {fit.dose:.3g}, "
            f"where the ceiling is {fit.ceiling:.3g} (r² = {fit.r2:.2f})."
        )
    episodes = [Episode(f.kind, f.onset, f.detected) for f in checked.findings]
    return Talk(name, (), checked.findings, episodes, notes, beliefs=log.beliefs)


def _unread(errors: Sequence[str]) -> list[str]:
    rest = (
        [f"{len(errors) - _ERRORS_SHOWN:,} more could not be read."]
        if errors[_ERRORS_SHOWN:]
        else []
    )
    return [f"Not read: {error}" for error in errors[:_ERRORS_SHOWN]] + rest


def _save_figures(page: Page, folder: Path, kind: str, inputs: Sequence[Path]) -> Iterator[Path]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise LeeboardError(f"The folder {folder} cannot be made: {error.strerror}.") from None
    seen: Counter[str] = Counter()
    for chart in charts_in(page):
        seen[chart.name] += 1
        again = f"_{seen[chart.name]}" if seen[chart.name] > 1 else ""
        path = folder / f"{chart.name}{again}.{kind}"
        _spare(inputs, path)
        save_chart(chart, path)
        yield path
