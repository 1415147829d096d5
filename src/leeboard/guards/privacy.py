"""What is kept out of the journal: keys always, and all text on request."""

import hashlib
import re
import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from leeboard.models.faults import SHORTEST_SECRET, credentials_in, quote, secrets_in_environment
from leeboard.monitor.turns import Finding, Turn

HIDDEN = "[hidden]"

_SECRET_NAME = re.compile(r"key|secret|passw|credential|auth(?!or\b)|token(?!s|izer)", re.I)


class Privacy:
    def __init__(self, store_text: bool) -> None:
        self.store_text = store_text
        self._salt = secrets.token_bytes(16)
        self._secrets: list[str] = []
        self.hide(secrets_in_environment())

    def hide(self, values: Iterable[str]) -> None:
        known = {*self._secrets, *(value for value in values if len(value) >= SHORTEST_SECRET)}
        self._secrets = sorted(known, key=len, reverse=True)  # One may hold another.

    def scrub(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
        return text

    def scrubbed(self, turn: Turn) -> Turn:
        return _masked(turn, self.scrub)

    def stored(self, turn: Turn) -> Turn:
        return turn if self.store_text else _masked(turn, self._digest)

    def finding(self, finding: Finding) -> Finding:
        if self.store_text:
            return finding
        return replace(finding, evidence="The text was not stored.", advice="")

    def command(self, command: Sequence[str]) -> list[str]:
        """A command line without its keys. Its arguments may be prompts, so they are text too."""
        if not self.store_text:
            return [Path(command[0]).name]
        shown = []
        for before, word in zip(["", *command], command, strict=False):
            name, equals, value = word.partition("=")
            if re.fullmatch(r"--?[\w-]+", before) and _SECRET_NAME.search(before):
                self.hide([word])
                word = HIDDEN
            elif equals and re.fullmatch(r"[\w-]+", name) and _SECRET_NAME.search(name):
                self.hide([value])
                word = f"{name}={HIDDEN}"
            shown.append(word)
        return [quote(_without_assigned(word), self._secrets) for word in shown]

    def _digest(self, text: str) -> str:
        """Equal texts stay equal, so exact repeats still show. The salt is never stored."""
        if not text:
            return ""
        data = text.encode("utf-8", "surrogatepass")
        digest = hashlib.blake2b(data, key=self._salt, digest_size=24).digest()
        letters = "".join(chr(ord("a") + byte % 26) for byte in digest)
        return " ".join(letters[start : start + 6] for start in range(0, 24, 6))


def _masked(turn: Turn, mask: Callable[[str], str]) -> Turn:
    return replace(
        turn,
        text=mask(turn.text),
        tool_calls=tuple(replace(c, arguments=mask(c.arguments)) for c in turn.tool_calls),
        tool_results=tuple(replace(r, output=mask(r.output)) for r in turn.tool_results),
    )


def _without_assigned(word: str) -> str:
    """Secrets inside one argument: a shell line, a line of code, a header or an address."""
    for address in re.findall(r"https?://[^\s\[\]]+", word):
        for secret in filter(None, credentials_in(address)):
            word = word.replace(address, address := address.replace(secret, HIDDEN))
    return re.sub(
        r"""(?i)((?:key|token|secret|password)["']?\s?[=:]\s?["']?|-(?:key|token) )[^\s"',)]+""",
        rf"\1{HIDDEN}",
        word,
    )
