"""arXiv 2512.06256: how often two base models fall into a phrase that both repeat.

    python -m experiments.collapse [TURNS]

Real models (gpt2 and distilgpt2), with no intervention. `benchmarks.duet` adds the interventions.
"""

import asyncio
import sys
from pathlib import Path

from benchmarks.duet import study
from benchmarks.duet_calls import remembered

FOLDER = Path("build/duet")

if __name__ == "__main__":
    turns = int(sys.argv[1]) if sys.argv[1:] else 25
    FOLDER.mkdir(parents=True, exist_ok=True)
    with remembered(FOLDER / "calls.jsonl"):
        asyncio.run(study(["none"], False, turns, FOLDER))
