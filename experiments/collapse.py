"""arXiv 2512.06256: how often two base models fall into a phrase that both repeat.

    python -m experiments.collapse

Real models (gpt2 and distilgpt2), with no intervention. `benchmarks.duet` adds the interventions.
"""

import runpy
import sys

if __name__ == "__main__":
    sys.argv[1:] = ["none"]
    runpy.run_module("benchmarks.duet", run_name="__main__")
