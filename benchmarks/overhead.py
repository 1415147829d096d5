"""What Leeboard adds: to a call (planning, ledger and journal), and to the start of the command."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import leeboard
from benchmarks.support import bootstrap

REPEATS = 20


def milliseconds_a_call(agents: int, store: Path, seed: int) -> float:
    """Simulated agents answer at once, so all of a run's time is overhead."""
    started = time.perf_counter()
    result = leeboard.run(
        "How much?",
        number=True,
        model="sim:slow",
        agents=agents,
        seed=seed,
        budget=10**7,
        store=store,
    )
    return 1000 * (time.perf_counter() - started) / result.calls


def seconds(*command: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *command], check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for agents in (3, 5, 8, 12, 32):
            store = Path(folder, "store.db")
            times = [milliseconds_a_call(agents, store, seed) for seed in range(REPEATS + 1)][1:]
            print(f"{agents} agents: {bootstrap(times, np.median)} ms a call")
    ratios = [
        seconds("-m", "leeboard", "--help") / seconds("-c", "import typer") for _ in range(REPEATS)
    ]
    print(f"leeboard --help / import typer: {bootstrap(ratios, np.median)}")


if __name__ == "__main__":
    main()
