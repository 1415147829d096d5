"""A command past each limit in docs/limits.md, under a cap of 1 GiB and 20 s of CPU.

    python -m benchmarks.limits [NAME...]

Most files are gzipped, and unpack to far more than the limit. The model is simulated.
"""

import gzip
import io
import os
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import leeboard
from benchmarks.capped import MIB, run_capped
from tests.support.guard_server import GuardServer


@dataclass(frozen=True)
class Case:
    command: str
    """`FILE` stands for the file that holds `content`."""
    limit: str
    """As both the refusal and the manual state it."""
    content: Callable[[], bytes] = bytes

    def is_named_in(self, message: str) -> bool:
        return self.limit.replace(",", "") in message.replace(",", "")


def endless(unit: str, start: str = "") -> Callable[[], bytes]:
    """A gzip file of `unit` again and again: a gigabyte of it, in about a megabyte."""
    block = unit * (MIB // len(unit))
    return lambda: gzip.compress(start.encode()) + gzip.compress(block.encode()) * 1024


def text(*parts: str | Iterable[str]) -> Callable[[], bytes]:
    return lambda: "".join(map("".join, parts)).encode()


def archive(name: str, mebibytes: int) -> Callable[[], bytes]:
    def build() -> bytes:
        packed = zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        with packed, packed.open(name, "w") as member:
            for piece in (b'{"text": "', *[b"x" * MIB] * mebibytes):
                member.write(piece)
        return file.getvalue()

    return build


def grid(**axes: int) -> Callable[[], bytes]:
    lines = [f"{name} = {list(range(16, 16 + size))}\n" for name, size in axes.items()]
    return text('questions = "quiz.csv"\nmodel = "sim:average"\n', lines)


RUN, PLACE = "run Why? --model sim:average", "plan place --count 1 --graph"
AUDIT = "audit FILE --model sim:average"
CHAIN = [f"{node},{node + 1}\n" for node in range(3000)]
POST = """
import os, sys, urllib.request
body = b'{"model": "x", "messages": "' + b"x" * 2**26 + b'"}'
try:
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
except urllib.request.HTTPError as error:
    sys.exit(error.read().decode())
"""
CASES = {
    "a log's string": Case("check FILE", "64 MiB", endless("x", '{"speaker": "a", "text": "')),
    "a log's line": Case("check FILE", "64 MiB", endless("x", "Ann: Hi\nBo: Hi\nAnn: ")),
    "a log's message": Case("check FILE", "64 MiB", endless("x " * 500 + "\n", "A: a\nB: b\n" * 2)),
    "an archive's string": Case("check FILE", "64 MiB", archive("samples/1.json", 80)),
    "JSON nesting": Case("check FILE", "too deeply", endless("[")),
    "bad lines": Case("check FILE", "100", endless("{oops}\n", '{"model": "x"}\n')),
    "a series' size": Case("check FILE", "8 MiB", endless("1," + " " * 300 + "2\n")),
    "a table's rows": Case("check FILE", "500,000", endless("1,2\n")),
    "a table's cells": Case("check FILE", "2,000,000", endless("1," * 999 + "1\n")),
    "a table's columns": Case("check FILE", "10,000", text("1,2\n" * 9, "1," * 3_000_000)),
    "a graph's file": Case(f"{PLACE} FILE", "16 MiB", endless("a,b\n")),
    "a graph's nodes": Case(f"{PLACE} FILE", "3,000", text(CHAIN)),
    "a shape's nodes": Case(f"{PLACE} complete:999999999", "3,000"),
    "a team's file": Case(f"{RUN} --team FILE", "1 MiB", endless("# x\n")),
    "a dotted key": Case(f"{RUN} --team FILE", "too deeply", text("a." * 400_000, "a = 1")),
    "TOML nesting": Case(f"{RUN} --team FILE", "too deeply", text("a = ", "[" * 900_000)),
    "evidence": Case(
        f"{RUN} --correctors 1 --verify-model sim:average --evidence FILE", "4 MiB", endless("x ")
    ),
    "questions": Case("sweep experiment.toml", "64 MiB", endless("Why?,1\n")),
    "a duet's seeds": Case("duet --model sim:average FILE", "10,000", text("Hi\n" * 10_001)),
    "a draft's text": Case(AUDIT, "4 MiB", endless("Words. ")),
    "a PDF": Case(AUDIT, "64 MiB", text("%PDF-1.7\n", [" " * MIB] * 64)),
    "a Word file": Case(AUDIT, "32 MiB", archive("word/document.xml", 33)),
    "agents": Case(f"{RUN} --agents 1000000000", "256"),
    "rounds": Case(f"{RUN} --max-rounds 1000000000", "1,000"),
    "a duet's turns": Case("duet Hi --model sim:average --turns 1000000000", "10,000"),
    "calls at once": Case(f"{RUN} --concurrency 1000000000", "4,096"),
    "choices": Case(f"{RUN} --choices {','.join(map(str, range(101)))}", "100"),
    "a verifier's delay": Case("plan dose --delay 1000000000", "1,000"),
    "uneven doses": Case(
        "plan dose --delay 2 --graph ring:200 --correctors 0 --step 0.1 --agent-delay 1=3", "1,500"
    ),
    "correctors": Case("plan place --graph ring:600 --count 501", "500"),
    "a grid's cells": Case("sweep FILE", "256", grid(max_rounds=900, max_tokens=900)),
    "trials": Case("sweep FILE", "250,000", grid(max_rounds=50, seeds=2000)),
    "a person's reply": Case("reply WAITING FILE", "1,000,000", text("x" * 1_000_001)),
    "a guarded request": Case("guard --budget 1000 -- PYTHON FILE", "64 MiB", text(POST)),
}


def prepare(case: Case, folder: Path) -> list[str]:
    """Write the case's files, and give its arguments. The store is the environment's."""
    (folder / "input").write_bytes(case.content())
    (folder / "quiz.csv").write_text("question,answer\nWhy?,1\n")
    (folder / "experiment.toml").write_text('questions = "input"\nmodel = "sim:average"\n')
    words = {"FILE": folder / "input", "experiment.toml": folder / "experiment.toml"}
    if "WAITING" in case.command:
        words["WAITING"] = leeboard.run("Why?", model="human:ann", agents=1).run
    return [
        str((words | {"PYTHON": sys.executable}).get(word, word)) for word in case.command.split()
    ]


def main() -> None:
    print("| past the limit on | CPU, s | peak, MiB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, GuardServer() as server:
        os.environ.update(server.environment, LEEBOARD_STORE=str(Path(folder, "store.db")))
        for name in sys.argv[1:] or CASES:
            done = run_capped(prepare(CASES[name], Path(folder)), mebibytes=1024, seconds=20)
            if done.status == 0 or not CASES[name].is_named_in(done.errors):
                sys.exit(f"{name} was not refused: {done.errors}")
            print(f"| {name} | {done.seconds:.1f} | {done.peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
