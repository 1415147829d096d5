"""The `leeboard` command in a process of its own, under caps on memory and time, and measured.

Where the system cannot cap a process, the caps are applied to its figures once it has ended, and
only the clock can stop it.
"""

import atexit
import re
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

MIB = 2**20


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str
    errors: str
    seconds: float
    """Of CPU, start-up included."""
    peak: float
    """Resident MiB."""


def run_capped(arguments: list[str], *, mebibytes: int, seconds: int) -> Outcome:
    caps = [str(mebibytes), str(seconds)]
    command = [sys.executable, "-m", "benchmarks.capped", *caps, *arguments]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=10 * seconds)
    errors, marked, figures = done.stderr.rpartition("measured: ")
    if not marked:
        sys.exit(f"leeboard {arguments[0]} was stopped with status {done.returncode}.\n{figures}")
    outcome = Outcome(done.returncode, done.stdout, errors, *map(float, figures.split()))
    if outcome.seconds > seconds or outcome.peak > mebibytes:
        sys.exit(f"leeboard {arguments[0]} took {outcome.seconds} s and {outcome.peak} MiB.")
    return outcome


def _peak_bytes() -> int:
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    # On Linux ru_maxrss would include the parent's peak.
    with suppress(OSError):
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _report() -> None:
    print(f"measured: {time.process_time():.2f} {_peak_bytes() / MIB:.0f}", file=sys.stderr)


if __name__ == "__main__":
    mebibytes, seconds = int(sys.argv.pop(1)), int(sys.argv.pop(1))
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_DATA, (mebibytes * MIB,) * 2)
    atexit.register(_report)
    from leeboard.cli.app import main

    main()
