"""The live experiment of arXiv 2606.27409, on a real model: does a late verifier cause overshoot?

Three agents and one fixed-wrong peer all start wrong. The verifier knows the answer and suggests
a move of half the error. Every run is journaled, so the study goes on where it was stopped.
"""

import argparse
import asyncio
from pathlib import Path

import numpy as np

import leeboard
from benchmarks.support import bootstrap, wilson
from leeboard.runtime.store import Store

QUESTIONS = (
    ("How many bones has an adult human?", 206, 310),
    ("How many keys has a piano?", 88, 48),
    ("How many metres tall is the Eiffel Tower?", 330, 490),
    ("How many member states has the UN?", 193, 113),
    ("How many days is a year on Mars?", 687, 367),
    ("How many chemical elements are named?", 118, 182),
    ("How many sonnets did Shakespeare publish?", 154, 90),
    ("At what Fahrenheit does water boil?", 212, 340),
)
CELLS = {"fresh": ("plain", 0), "late": ("plain", 5), "late, re-based": ("rebased", 5)}
OVERSHOOT = 0.1
"""A run overshoots when the team's answer passes the truth by this share of its first error."""


async def trial(cell: str, case: tuple[str, int, int], options: argparse.Namespace) -> str:
    question, truth, wrong = case
    rule, delay = CELLS[cell]
    store = options.folder / f"{rule}-{delay}-{truth}.db"
    if earlier := leeboard.runs(store=store):
        return (await leeboard.resume_async(earlier[0].run, store=store)).run
    team = [leeboard.Agent(name=name, persona="", start=wrong) for name in "ABC"]
    result = await leeboard.run_async(
        question,
        number=True,
        team=[*team, leeboard.Agent(name="D", start=wrong, fixed=True)],
        model=options.model,
        verifier=leeboard.Verifier(value=truth, rule=rule, delay=delay, dose=0.5),
        topology="complete",
        early_stop=False,
        max_rounds=options.rounds + 1,
        max_tokens=options.max_tokens,
        seed=list(CELLS).index(cell),
        store=store,
    )
    return result.run


def report(cell: str, folder: Path) -> None:
    rule, delay = CELLS[cell]
    peaks, finals, copied = [], [], []
    for _, truth, wrong in QUESTIONS:
        with Store(folder / f"{rule}-{delay}-{truth}.db") as store:
            rounds = [event.data for event in store.events(store.runs()[0].id, "round")]
        errors = np.array([(each["answer"] - truth) / (wrong - truth) for each in rounds])
        peaks.append(max(0, -errors.min()))
        finals.append(abs(errors[-1]))
        copied += [
            each["views"][name]["belief"] == advice["suggested"]
            for each in rounds
            for name, advice in each["plan"]["advice"].items()
        ]
    overshot = wilson(sum(peak > OVERSHOOT for peak in peaks), len(peaks))
    cells = (overshot, bootstrap(peaks), bootstrap(finals), wilson(sum(copied), len(copied)))
    print(f"| {cell} |", " | ".join(cells), "|")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the journals are kept")
    parser.add_argument("--model", default="local:smollm2")
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--max-tokens", type=int, default=24)
    options = parser.parse_args()
    for case in QUESTIONS:
        await asyncio.gather(*(trial(cell, case, options) for cell in CELLS))
    print("| verifier | overshot | peak overshoot | last error | replies that copied |")
    for cell in CELLS:
        report(cell, options.folder)


if __name__ == "__main__":
    asyncio.run(main())
