import shutil
import subprocess
import sys
from pathlib import Path

import leeboard
from leeboard.monitor import detectors

SHOUTING = """
from leeboard.monitor.history import Signal


def detect(history):
    now = history.turns - 1
    if history.latest.text.isupper():
        return Signal("collapse", [now], now, "Someone shouts.", "Calm down.")
"""
WATCH = "from leeboard import Monitor, Turn; print(Monitor().feed(Turn('a', 'HEY'))[0].evidence)"


def test_a_detector_takes_one_file_and_one_line(tmp_path):
    shutil.copytree(Path(leeboard.__file__).parent, tmp_path / "leeboard")
    folder = tmp_path / "leeboard" / "monitor" / "detectors"
    (folder / "shouting.py").write_text(SHOUTING, "utf-8")
    listing = (folder / "__init__.py").read_text("utf-8")
    listing = listing.replace('    "cycles",\n', '    "shouting",\n    "cycles",\n')
    (folder / "__init__.py").write_text(listing, "utf-8")
    printed = subprocess.check_output([sys.executable, "-c", WATCH], cwd=tmp_path, text=True)
    assert printed.strip() == "Someone shouts."


def test_no_detector_is_left_off_the_list():
    files = Path(detectors.__file__).parent.glob("[!_]*.py")
    assert {path.stem for path in files} == set(detectors.NAMES)
