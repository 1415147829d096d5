"""The manual's pages, parsed: their code blocks, commands, links and anchors."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("*/README.md")), *sorted(ROOT.glob("docs/*.md"))]
PAGES = [page for page in PAGES if not page.parent.name.startswith(".")]
_PROGRAM = re.compile(r"(?:^|\| )(?:leeboard|python|pip|uv|dask) ", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    where: str
    language: str
    text: str


@dataclass(frozen=True)
class Command:
    line: str
    output: tuple[str, ...] = ()
    """What a `console` block shows it printing."""

    @property
    def stages(self):
        """The words of each program in the pipeline, without a redirection of its output."""
        lexer = shlex.shlex(self.line, posix=True, punctuation_chars="|>")
        lexer.whitespace_split = True
        stages = [[]]
        for word in lexer:
            if word == ">":
                break
            if word == "|":
                stages.append([])
            else:
                stages[-1].append(word)
        return stages


def name(page):
    return page.relative_to(ROOT).as_posix()


@cache
def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def blocks(page):
    """A block that names no language is `sh` if it calls a program, and else `text`."""
    return [
        Block(
            f"{name(page)}:{token.map[0] + 1}",
            token.info or ("sh" if _PROGRAM.search(token.content) else "text"),
            token.content,
        )
        for token in _tokens(page)
        if token.type in ("fence", "code_block")
    ]


def commands(block):
    text = block.text.replace("\\\n", " ")
    if block.language == "console":
        sessions = [part.splitlines() for part in re.split(r"(?m)^\$ ", text)[1:]]
        return [Command(line, tuple(filter(None, output))) for line, *output in sessions]
    lines = map(str.strip, text.splitlines() if block.language == "sh" else ())
    return [Command(line) for line in lines if line and not line.startswith("#")]


def code_spans(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page):
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in _inline(page))
    return [target for target in targets if target and "://" not in target]


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = _tokens(page)
    titles = [tokens[at + 1].content for at, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
