"""arXiv 2606.27409: where a late verifier makes a team swing, and where its checkers should sit.

    python -m experiments.stability

Simulated teams throughout. `benchmarks.late_verifier` is the paper's experiment on a real model.
"""

from benchmarks import placement, stability

if __name__ == "__main__":
    stability.main(graphs=1000)
    placement.quality()
