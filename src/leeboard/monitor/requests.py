"""Repetition that was asked for."""

from dataclasses import dataclass

from leeboard.monitor import cues, text

OPEN_ENDED = 100
MOST_CYCLES = 12
"""A larger count is more likely part of a bug report than an order to repeat a cycle."""


@dataclass(frozen=True, slots=True)
class Request:
    """What the user has said about repeating. It is read only once something repeats."""

    standing: str = ""
    recent: tuple[str, ...] = ()
    """The user's first message and latest three."""

    def updated(self, said: str, *, is_standing: bool = False) -> "Request":
        if is_standing:
            # A long system prompt mentions waiting and counts for reasons of its own.
            return Request(said if len(said) < 500 else "", self.recent)
        return Request(
            self.standing, (*self.recent[:1], *self.recent[1:][-2:], text.ends(said, 600))
        )

    def allowance(self, *, is_waiting: bool, is_check: bool) -> int:
        """How many times the same thing may be done.

        `is_waiting`: the result is pending, or the agent pauses between tries.
        `is_check`: what repeats is one action, as a poll is, and not a cycle of work.
        """
        said = text.fold(" ".join((self.standing, *self.recent)))
        count = cues.times_asked(said)
        if count and (is_check or count <= MOST_CYCLES):
            return count + 1
        if (is_waiting or is_check) and cues.has("polling", said):
            return OPEN_ENDED
        return OPEN_ENDED if is_waiting and cues.has("until", said) else 0
