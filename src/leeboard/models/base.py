"""What the runtime asks of a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from leeboard.models.bounds import byte_bound


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True, slots=True)
class Field:
    """One member of the JSON object that a reply should be.

    `choice` is one of `options`, `probabilities` maps each option to its chance, and `scores`
    maps each option to a number. `max_tokens` caps a `text`.
    """

    name: str
    kind: Literal["text", "number", "choice", "probabilities", "scores"]
    options: tuple[str, ...] = ()
    max_tokens: int | None = None


@dataclass(frozen=True, slots=True)
class Scene:
    """What a team member's prompt says, as values, for simulated agents that read no words."""

    own: Any
    heard: tuple[tuple[float, Any], ...]
    """Each peer's weight and belief."""
    suggested: Any = None
    dose: float = 0.0


@dataclass(frozen=True, slots=True)
class Request:
    messages: tuple[Message, ...]
    max_tokens: int
    temperature: float | None = None
    seed: int | None = None
    form: tuple[Field, ...] = ()
    """The reply's shape, which the prompt also states. The embedded model is held to it."""
    insist: bool = False
    """Ask a server to enforce `form` too. Not every server can, so this is for second tries."""
    raw: bool = False
    """Continue the messages' text with no chat template, as a base model does."""
    repetition_penalty: float | None = None
    scene: Scene | None = None


@dataclass(frozen=True, slots=True)
class Usage:
    """Billed tokens. Cached tokens are parts of `input`, and reasoning is part of `output`."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    cost: float | None = None
    """US dollars, where the bill itself is known. It then stands in for the model's price."""

    @property
    def total(self) -> int:
        return self.input + self.output


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    usage: Usage | None = None
    cut_off: bool = False


Fault: TypeAlias = Literal[
    "rate_limit",  # turned away for now
    "unreachable",  # no connection was made
    "server",  # 5xx, a broken connection or a body that is no reply
    "timeout",
    "too_long",  # the prompt does not fit the model's context
    "rejected",  # this request was refused, though another might not be
    "setup",  # a wrong key, model name or address, or no credit: no retry can help
]


class ModelError(Exception):
    """A call that gave no reply. The message names the cause and the fix, and holds no key."""

    def __init__(
        self, fault: Fault, message: str, retry_after: float | None = None, *, billed: bool = False
    ) -> None:
        super().__init__(message)
        self.fault: Fault = fault
        self.retry_after = retry_after
        self.may_be_billed = billed or fault in ("server", "timeout")


class Model(ABC):
    """A model makes exactly one billed request for each `complete`: retries are the runtime's."""

    name: str
    """As the user wrote it: `provider:name`."""
    context: int | None = None
    """The most tokens that a prompt and its reply may hold together, where known."""
    free: bool = False
    """True where tokens cost no money."""
    remote: bool = True
    """False where the work is done in this process, so that slowness is no reason to time out."""
    weighs_options: bool = False
    """True where a form's `probabilities` are read from the logits, and not written out."""
    output_slack: int = 0
    """How far the server may run past the output cap."""

    async def open(self) -> None:  # noqa: B027
        """Download, load or check whatever is needed, raising `LeeboardError`. Bills nothing."""

    async def close(self) -> None:  # noqa: B027
        """Release connections."""

    def prompt_bound(self, request: Request) -> int:
        """A number of input tokens that this request cannot exceed."""
        return byte_bound(message.content for message in request.messages)

    @abstractmethod
    async def complete(self, request: Request) -> Reply:
        """Make the call, or raise `ModelError`."""
