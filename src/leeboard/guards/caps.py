"""Choosing an output cap, and learning which caps a server accepts."""

import re
from collections import deque
from dataclasses import dataclass, field
from statistics import median_low

from leeboard.guards.endpoints import CHAT
from leeboard.guards.requests import LEAST_THINKING, Request
from leeboard.models.faults import Complaint
from leeboard.models.openai import OPENAI_HOSTS, OpenAIModel
from leeboard.models.wire import Json

LEAST_CAP = 16
"""The smallest that the Responses API accepts."""
USUAL_CAP = 4096
CROWDED_CAP = 1024
CEILING = 16_384
REASONING_CEILING = 65_536
SHARES = 4
"""What is free is cut into this many shares for each caller."""
HEADROOM = 4
"""A cap leaves room for a reply this many times as long as the longest so far."""

_REASONS = re.compile(r"(^|/)(o\d|gpt-([5-9]|oss))|reason|think|-r1\b", re.IGNORECASE)
_CAP_NAME = re.compile(r"max[_ ]?(completion_|output_|new_)?tokens", re.IGNORECASE)


@dataclass(slots=True)
class Habits:
    """What is known of one model at one endpoint."""

    outputs: deque[int] = field(default_factory=lambda: deque(maxlen=32))
    longest: int = 0
    most: int | None = None
    """The largest cap that the server takes, once it has turned one down."""
    refused: set[str] = field(default_factory=set)
    """Members that the guard added and the server does not know."""

    def ceiling(self, request: Request) -> int:
        """The largest cap worth sending, whatever the budget."""
        if not request.endpoint.caps:
            return 0
        if request.caps:
            return max(request.caps.values())
        reasons = _REASONS.search(request.model) or request.body.get("reasoning_effort")
        ceiling = max(REASONING_CEILING if reasons else CEILING, HEADROOM * self.longest)
        return min(ceiling, self.most or ceiling)

    def least(self, request: Request) -> int:
        """Below a typical reply, a call would spend its prompt on half an answer."""
        typical = median_low(self.outputs) if self.outputs else 0
        return max(typical, LEAST_CAP + (LEAST_THINKING if request.thinking else 0))

    def share(self, free: int, callers: int) -> int:
        """A cap for one of several callers, when `free` output tokens are not set aside.

        Not all of them, since a call whose bill is lost stays charged at its cap.
        """
        floor = CROWDED_CAP if callers > 1 and self.outputs else USUAL_CAP
        return max(floor, HEADROOM * self.longest, free // (SHARES * callers))

    def note(self, output: int) -> None:
        self.outputs.append(output)
        self.longest = max(self.longest, output)

    def cap_names(self, request: Request) -> list[str]:
        """Servers silently ignore a name that they don't know, so an unknown one gets both."""
        official = is_official(request)
        # DeepSeek and Ollama know only `max_tokens`, and no compatible server is known to lack it.
        keeps_own = official or request.endpoint is not CHAT or "max_tokens" in request.caps
        if request.caps and keeps_own:
            return []
        names = request.endpoint.caps[: 2 if request.endpoint is CHAT and not official else 1]
        accepted = [name for name in names if name not in self.refused]
        return accepted if accepted or request.caps else list(names)

    def learn_name(self, complaint: Complaint, request: Request, changes: Json) -> bool:
        """Drop a member that the guard added and the server blames. Some cap always stays."""
        added = [name for name in changes if request.body.get(name) is None]
        patterns = {**OpenAIModel.optional, "stream_options": r"stream_options|include_usage"}
        if (
            request.caps
            and complaint.cause == "rejected"
            and "max_completion_tokens" in complaint.message
        ):
            # The objection is to having both, whichever it names first.
            patterns["max_tokens"] = r"\bmax_tokens"
        name = complaint.blames(patterns, added)
        if name is None:
            return False
        other_caps = (changes.keys() | request.caps.keys()) & set(request.endpoint.caps) - {name}
        if name != "stream_options" and not other_caps - self.refused:
            return False
        self.refused.add(name)
        return True

    def smaller_cap(self, complaint: Complaint, cap: int) -> int | None:
        """The cap to try next, where the server finds the guard's too large."""
        said = complaint.message
        crowded = complaint.cause == "too_long"
        if not (crowded or _CAP_NAME.search(said)):
            return None
        numbers = [int(n.replace(",", "")) for n in re.findall(r"\b\d[\d,]{2,11}\b", said)]
        named = max((n for n in numbers if 256 <= n < cap), default=None)
        if named and not crowded:
            self.most = named
            return named
        smaller = (named or cap) // 2
        return smaller if smaller >= 128 else None


def is_official(request: Request) -> bool:
    return request.host.endswith((*OPENAI_HOSTS, "api.anthropic.com"))
