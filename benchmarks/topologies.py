"""Tokens to agreement on each topology: whole runs of simulated agents, at the theory's prices."""

import tempfile
from pathlib import Path

import numpy as np

import leeboard
from benchmarks.support import bootstrap

FIXED = ("switching", "complete", "ring", "reseated", "star")
SEEDS = {3: 40, 5: 40, 8: 40, 12: 40, 32: 10}
MOST_ROUNDS = 30
"""The ring and the star need hundreds with 32 agents. A run stopped here makes a lower bound."""


def paired_ratio(tokens: np.ndarray, others: np.ndarray) -> str:
    def ratio(picks: np.ndarray, axis: int | None = None) -> float:
        return tokens[picks].mean(axis=axis) / others[picks].mean(axis=axis)

    return bootstrap(np.arange(len(tokens)), ratio)


def main() -> None:
    print("| agents | runs | auto |", " | ".join(FIXED), "| auto / best fixed | auto / switching |")
    with tempfile.TemporaryDirectory() as folder:
        for agents, seeds in SEEDS.items():
            tokens, cells = {}, []
            for topology in ("auto", *FIXED):
                results = [
                    leeboard.run(
                        "How much?",
                        number=True,
                        model="sim:",
                        agents=agents,
                        topology=topology,
                        tolerance=0.03,
                        threshold=0.1,
                        max_rounds=MOST_ROUNDS,
                        budget=10**8,
                        seed=seed,
                        store=Path(folder, "store.db"),
                    )
                    for seed in range(seeds)
                ]
                tokens[topology] = np.array([result.tokens for result in results])
                bound = "" if all(result.ok for result in results) else "> "
                cells.append(f"{bound}{tokens[topology].mean():,.0f}")
            best = min(FIXED, key=lambda topology: tokens[topology].mean())
            cells += [paired_ratio(tokens["auto"], tokens[other]) for other in (best, "switching")]
            print(f"| {agents} | {seeds} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
