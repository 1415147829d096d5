"""Why a call was not sent, as an error in the provider's own shape."""

import json
from typing import Literal, TypeAlias

from leeboard.errors import LeeboardError
from leeboard.models.faults import chain

Ground: TypeAlias = Literal["out_of_budget", "stopped", "refused"]
"""The budget, a loop, or a request that the guard cannot count. Each is also an outcome."""

HEADER = "x-leeboard-refusal"


class Refusal(LeeboardError):
    """The message is a clause that fits into a sentence."""

    def __init__(self, ground: Ground, clause: str) -> None:
        super().__init__(clause.rstrip("."))
        self.ground: Ground = ground

    @property
    def sentence(self) -> str:
        return f"Leeboard refused a call because {self}."

    @property
    def status(self) -> int:
        # Not 429, which OpenAI uses for an empty account: every retry loop would try again.
        return 402 if self.ground == "out_of_budget" else 400

    @property
    def headers(self) -> dict[str, str]:
        return {"content-type": "application/json", "x-should-retry": "false", HEADER: self.ground}

    def body(self, provider: str) -> bytes:
        return error_body(provider, self.status, f"leeboard_{self.ground}", self.sentence)


class Unbounded(Refusal):
    """The provider, not the request, decides how much this would cost."""

    def __init__(self, what: str) -> None:
        super().__init__(
            "refused",
            f"the cost of {what} has no bound. Send the request without it, or name the tokens to "
            "set aside for each such call with --allowance (allowance= in Python)",
        )
        self.what = what


def error_body(provider: str, status: int, code: str, message: str) -> bytes:
    kinds = {402: "billing_error", 403: "permission_error", 502: "api_error"}
    error = {"type": kinds.get(status, "invalid_request_error"), "message": message}
    if provider == "anthropic":
        return json.dumps({"type": "error", "error": error}).encode()
    return json.dumps({"error": {**error, "param": None, "code": code}}).encode()


def ending_in(error: BaseException) -> str | None:
    """The guard's sentence, if an SDK's or a framework's error means that the run should end."""
    for link in chain(error, None):
        response = getattr(link, "response", None)
        if getattr(response, "headers", {}).get(HEADER) in ("out_of_budget", "stopped"):
            return str(response.json()["error"]["message"])  # type: ignore[union-attr]
    return None
