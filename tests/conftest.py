import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.llama_server"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A background job inherits an ignored SIGINT, and would pass that on to the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Some tests load onnxruntime before Leeboard can switch its telemetry off.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

PROVIDER_PREFIXES = ("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "OLLAMA_")


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """Every test has a store of its own, and no real key or provider address."""
    for name in list(os.environ):
        if name.startswith(PROVIDER_PREFIXES):
            monkeypatch.delenv(name)
    path = tmp_path / "store.db"
    monkeypatch.setenv("LEEBOARD_STORE", str(path))
    return path


@pytest.fixture
def cli():
    """Run the real command in a process of its own."""

    def call(*arguments, stdin=None, timeout=300, **options):
        return subprocess.run(
            [sys.executable, "-m", "leeboard", *map(str, arguments)],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
            **options,
        )

    return call


@pytest.fixture(scope="session")
def real_data():
    """The folder of real logs and questions, which is not part of the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("LEEBOARD_DATA", default))
    if not folder.is_dir():
        pytest.skip("the real data is absent: set LEEBOARD_DATA to its folder")
    return folder
