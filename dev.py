"""Set Leeboard up in .venv, from the lock files, and use it. Needs only Python 3.11 or newer.

python dev.py demo          a team on the embedded model settles a question
python dev.py test [ARGS]   run the tests
python dev.py lint          ruff, mypy and the import rules
python dev.py lock          write the lock files again, after a change to pyproject.toml
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")


def run(program, *arguments):
    path = f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"
    with subprocess.Popen(
        [str(PROGRAMS / program), *arguments], cwd=ROOT, env={**os.environ, "PATH": path}
    ) as process:
        while process.returncode is None:
            try:
                process.wait()
            except KeyboardInterrupt:
                continue  # The program got it too, and may have last words.
    if process.returncode:
        sys.exit(process.returncode)


def install(extra):
    lock = ROOT / "requirements" / f"{extra}.txt"
    wanted = hashlib.sha256(lock.read_bytes() + os.fsencode(ROOT)).hexdigest()
    stamp = ENVIRONMENT / f"{extra}.installed"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print("Installing into .venv, once. This takes a minute or two.", file=sys.stderr)
    if not any(PROGRAMS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True)
    run("python", "-m", "pip", "install", "--quiet", "--no-deps", "-r", str(lock), "-e", ".")
    stamp.write_text(wanted)


def main(job="", *arguments):
    if job == "demo":
        install("local")
        run("leeboard", "run", "--team", "examples/estimate.toml", *arguments)
    elif job == "test":
        install("dev")
        run("python", "-m", "pytest", *arguments)
    elif job == "lint":
        install("dev")
        run("ruff", "check", ".")
        run("ruff", "format", "--check", ".")
        run("mypy")
        run("lint-imports")
    elif job == "lock":
        install("dev")
        run("python", "-m", "pip", "install", "--quiet", "uv")
        flags = ["--quiet", "--universal", "--python-version=3.11", "--no-header", "--no-annotate"]
        compile_ = ["uv", "pip", "compile", "pyproject.toml", *flags, *arguments]
        run(*compile_, "--extra=dev", "-o", "requirements/dev.txt")
        run(
            *compile_, "--extra=local", "-c", "requirements/dev.txt", "-o", "requirements/local.txt"
        )
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Leeboard needs Python 3.11 or newer. Run this with one.")
    main(*sys.argv[1:])
