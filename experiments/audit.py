"""The three-role audit cycle: its rates of detection and correction on seeded faults.

    python -m experiments.audit [--model M]

A real model in every role. Results are kept in build/audit, and a second call goes on from there.
"""

import sys

from benchmarks import audit

if __name__ == "__main__":
    sys.argv.insert(1, "build/audit")
    audit.main()
