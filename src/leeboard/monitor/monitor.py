"""The streaming monitor: it runs the detectors and keeps track of episodes."""

from dataclasses import replace

from leeboard.errors import LeeboardError
from leeboard.monitor.detectors import DETECTORS
from leeboard.monitor.history import History, Signal
from leeboard.monitor.notes import note
from leeboard.monitor.turns import Embedder, Finding, Turn

MAX_FINDINGS = 200


class Monitor:
    """Watches one conversation and says when nothing new is happening in it.

    >>> monitor = Monitor()
    >>> for _ in range(6):
    ...     _ = monitor.feed(Turn("agent", "Let me think about that."))
    >>> monitor.verdict, monitor.stuck
    ('loop', True)

    `embedder` adds a sense of meaning. It is called only for turns that already look stale.
    """

    def __init__(self, embedder: Embedder | None = None) -> None:
        self._history = History(embedder)
        self._findings: list[Finding] = []
        self._notes: list[str] = []
        self._noted = -1
        self._last_stuck = -1
        self._charged = 0

    def feed(self, turn: Turn) -> list[Finding]:
        """Take the next turn. Returns the findings that it raises: one for each new episode."""
        _check_texts(turn)
        history = self._history
        history.add(turn)
        signal = next(filter(None, (detect(history) for detect in DETECTORS)), None)
        if signal is None:
            if not (self._notes or self._findings) and (remark := note(history)):
                self._notes.append(remark)
                self._noted = self.turns - 1
            return []
        is_new = signal.first_repeat > self._last_stuck + 1 or not self._findings
        if is_new:
            self._open(signal)
        episode = self._findings[-1]
        wasted = episode.wasted_tokens + history.tokens - self._charged
        self._findings[-1] = replace(episode, wasted_tokens=wasted)
        self._charged = history.tokens
        self._last_stuck = history.turns - 1
        return self._findings[-1:] if is_new else []

    @property
    def findings(self) -> list[Finding]:
        """The episodes so far, oldest first, each with the tokens that it has wasted by now."""
        return list(self._findings)

    @property
    def notes(self) -> list[str]:
        """Remarks that are no reason to stop."""
        return list(self._notes)

    @property
    def verdict(self) -> str:
        """The kind of the finding that wasted most, or "healthy"."""
        if not self._findings:
            return "healthy"
        return max(self._findings, key=lambda finding: finding.wasted_tokens).kind

    @property
    def turns(self) -> int:
        """How many turns have been fed."""
        return self._history.turns

    @property
    def stuck(self) -> bool:
        """Whether an episode is still going on at the latest turn."""
        return bool(self._findings) and self._last_stuck == self.turns - 1

    def _open(self, signal: Signal) -> None:
        if len(self._findings) == MAX_FINDINGS:
            self._findings.remove(min(self._findings, key=lambda finding: finding.wasted_tokens))
        if self._noted >= signal.first_repeat:
            self._notes.clear()  # what was remarked on was the start of this episode
        turns = tuple(turn for turn in signal.turns if turn > self._last_stuck)
        self._charged = self._history.tokens_before(signal.first_repeat)
        self._findings.append(
            Finding(
                kind=signal.kind,
                onset=turns[0] if turns else signal.first_repeat,
                detected=self.turns - 1,
                wasted_tokens=0,
                evidence=signal.evidence,
                turns=turns[:12],
                advice=signal.advice,
            )
        )


def _check_texts(turn: Turn) -> None:
    """SDKs give None for a message without text, and some give a call's arguments as a dict."""
    if not isinstance(turn, Turn):
        raise LeeboardError(f"A monitor is fed a leeboard.Turn, not a {type(turn).__name__}.")
    texts = [turn.speaker, turn.text, *(result.output for result in turn.tool_results)]
    for call in turn.tool_calls:
        texts += call.name, call.arguments
    for text in texts:
        if not isinstance(text, str):
            raise LeeboardError(
                f"A turn's names, text, arguments and outputs are strings, not "
                f'{type(text).__name__}. Give "" for none, and json.dumps(…) for a structure.'
            )
