"""The page of many conversations: what wasted most."""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from os.path import commonprefix
from typing import Generic, TypeVar

from leeboard.reports import style
from leeboard.reports.charts import legend, new_chart
from leeboard.reports.conversation import talk_badge, talk_page
from leeboard.reports.dialogue import PAGE_BYTES
from leeboard.reports.page import Badge, Block, Chart, Fact, Fold, Link, Page, Prose, Section, Table
from leeboard.reports.talks import Talk
from leeboard.wording import clip, count, one_line

T = TypeVar("T")

IN_FULL = 5
LISTED = 500
_BARS = 10
_OPEN_ROWS = 20
_COLOURS = {
    "collapse": style.RED,
    "loop": style.ORANGE,
    "oscillation": style.PURPLE,
    "stall": style.SKY,
    "healthy": style.BLUE,
}


@dataclass(frozen=True, slots=True)
class _Row:
    place: int
    name: str
    badge: Badge
    onset: int | None
    length: int
    wasted: int
    has_usage: bool


@dataclass
class _Worst(Generic[T]):
    """The few that wasted most, and the earliest among equals."""

    most: int
    _heap: list[tuple[int, bool, int, T]] = field(default_factory=list)

    def offer(self, row: _Row, value: T) -> None:
        heapq.heappush(self._heap, (row.wasted, row.onset is not None, -row.place, value))
        if len(self._heap) > self.most:
            heapq.heappop(self._heap)

    def ranked(self) -> list[T]:
        return [entry[-1] for entry in sorted(self._heap, reverse=True)]


def talks_page(
    title: str,
    talks: Iterable[Talk],
    embeddings: bool,
    anchor: str = "turn",
    room: int = PAGE_BYTES,
    address: str = "",
) -> Page | None:
    """One conversation's own page, or a ranking of several. It keeps only those that it shows.

    With an `address`, each has a page of its own under it, and none is shown here in full.
    """
    listed, detailed = _Worst[_Row](LISTED), _Worst[tuple[int, Talk]](IN_FULL)
    verdicts: Counter[str] = Counter()
    wasted = spent = 0
    estimated = False
    for place, talk in enumerate(talks):
        onset = talk.main.onset if talk.main else None
        badge = talk_badge(talk)
        row = _Row(place, talk.name, badge, onset, talk.length, talk.wasted, talk.has_usage)
        listed.offer(row, row)
        detailed.offer(row, (place, talk))
        verdicts[badge.text] += 1
        wasted += talk.wasted
        spent += sum(said.tokens for said in talk.turns)
        estimated |= bool(talk.wasted) and not talk.has_usage
    rows, in_full = listed.ranked(), detailed.ranked()
    if len(rows) <= 1:
        return talk_page(in_full[0][1], embeddings, anchor, room) if rows else None

    total, flagged = verdicts.total(), verdicts.total() - verdicts["healthy"]
    names = _short_names(rows)
    links = {place: f"#{anchor}{place}" for place, _ in in_full}
    if address:
        links, in_full = {row.place: f"{address}/{row.place}" for row in rows}, []
    folds: list[Block] = [
        Fold(
            f"{anchor}{place}",
            names[place],
            [talk_page(talk, embeddings, f"{anchor}{place}", room // IN_FULL)],
            talk_badge(talk),
        )
        for place, talk in in_full
    ]
    facts = [
        Fact(
            "Conversations",
            f"{total:,}",
            ", ".join(f"{n:,} {k}" for k, n in verdicts.most_common()),
        ),
        Fact("Went round in circles", f"{flagged:,}", f"{flagged / total:.0%}", flagged / total),
    ]
    waste = f", wasting {'about ' * estimated}{count(wasted, 'token')}" if wasted else ""
    if wasted:
        share, basis = wasted / max(spent, wasted), ", estimated from the text" * estimated
        facts.append(Fact("Tokens wasted", f"{wasted:,}", f"{share:.0%} of all{basis}", share))
    return Page(
        title=title,
        verdict=f"{f'{flagged:,}' if flagged else 'None'} of {total:,} conversations "
        f"went round in circles{waste}.",
        badge=Badge(f"{flagged:,} flagged", "bad") if flagged else Badge("healthy", "good"),
        facts=facts,
        sections=[
            Section("", [_waste_chart(rows, names), _verdict_chart(verdicts)] if wasted else []),
            Section(
                "By tokens wasted" if wasted else "Each one",
                _tables(rows, names, links, total, anchor),
            ),
            Section("In full" if total <= IN_FULL else f"The first {IN_FULL}, in full", folds),
        ],
    )


def _short_names(rows: Sequence[_Row]) -> dict[int, str]:
    """Without the folder or the file that all of them share."""
    shared = commonprefix([row.name for row in rows])  # noqa: RUF071 (it is cut back below)
    cut = max(
        shared.rfind(mark) + len(mark) if mark in shared else 0 for mark in ("/", "\\", " · ")
    )
    return {row.place: clip(row.name[cut:] or row.name, 200) for row in rows}


def _tables(
    rows: Sequence[_Row], names: dict[int, str], links: dict[int, str], total: int, anchor: str
) -> list[Block]:
    def table(part: Sequence[_Row]) -> Table:
        cells: list[list[str | Badge | Link]] = [
            [
                Link(names[row.place], links[row.place])
                if row.place in links
                else names[row.place],
                row.badge,
                f"{'~' * (not row.has_usage)}{row.wasted:,}" if row.wasted else "",
                "" if row.onset is None else f"{row.onset:,}",
                f"{row.length:,}",
            ]
            for row in part
        ]
        columns = ["Conversation", "Verdict", "Tokens wasted", "Began at", "Length"]
        if not rows[0].wasted:
            columns, cells = [*columns[:2], *columns[3:]], [[*c[:2], *c[3:]] for c in cells]
        return Table(columns, cells, columns[2:])

    blocks: list[Block] = [table(rows[:_OPEN_ROWS])]
    if rest := rows[_OPEN_ROWS:]:
        blocks.append(Fold(f"{anchor}-rest", f"The next {len(rest):,}", [table(rest)]))
    if total > len(rows):
        blocks.append(Prose(f"{total - len(rows):,} more wasted no more than these."))
    if len(links) < len(rows):
        blocks.append(Prose("To see another in full, run the same command with --only NAME."))
    return blocks


def _waste_chart(rows: Sequence[_Row], names: dict[int, str]) -> Chart:
    worst = [row for row in rows[:_BARS] if row.wasted]
    figure, panel = new_chart("tokens wasted", "", whole_x=False)
    for kind in dict.fromkeys(row.badge.text for row in worst):
        places = [at for at, row in enumerate(worst) if row.badge.text == kind]
        panel.barh(
            places, [worst[at].wasted for at in places], 0.65, color=_COLOURS[kind], label=kind
        )
    labels = [one_line(names[row.place], 24) for row in worst]
    if len(set(labels)) < len(labels):  # Names that share a long start differ at their ends.
        labels = [one_line(names[row.place][::-1], 24)[::-1] for row in worst]
    panel.set_yticks(range(len(worst)), labels)
    panel.set_ylim(max(len(worst), 4) - 0.4, -0.6)
    panel.xaxis.set_major_formatter("{x:,.0f}")
    panel.locator_params(axis="x", nbins=4)
    panel.grid(axis="x", visible=True)
    panel.grid(axis="y", visible=False)
    legend(panel)
    return Chart("waste", "What wasted most", "Tokens spent after the repeating began.", figure)


def _verdict_chart(verdicts: Counter[str]) -> Chart:
    figure, panel = new_chart("", "conversations", whole_x=False)
    kinds = list(_COLOURS)
    bars = panel.bar(kinds, [verdicts[k] for k in kinds], 0.6, color=[_COLOURS[k] for k in kinds])
    panel.bar_label(bars, fmt="{:,.0f}", color=style.INK, fontsize=9, padding=2)
    panel.locator_params(axis="y", integer=True)
    panel.margins(y=0.1)
    return Chart(
        "kinds", "How they went wrong", "Each is counted by its costliest finding.", figure
    )
