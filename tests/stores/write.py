"""Write this release's store, which every later one must open: python -m tests.stores.write

Once a version is released, its file is never written again.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

import openai

import leeboard
from leeboard import Agent
from tests.support import auditors, quizzes
from tests.support.billing_server import BillingServer

ROOT = Path(__file__).parents[2]
KILLED_IN_MID_CALL = """
import itertools, os
import leeboard
from leeboard.models.simulated import SimulatedModel

calls, complete = itertools.count(1), SimulatedModel.complete
SimulatedModel.complete = lambda *given: os._exit(9) if next(calls) == 8 else complete(*given)
leeboard.run("An interrupted run?", number=True, model="sim:", agents=5, topology="ring")
"""


def fill(folder):
    """What has to be resumed is on simulated agents and people, which need no server."""
    team = {"model": "sim:", "agents": 3}
    leeboard.run("A finished run?", number=True, verifier={"value": 0.5}, **team)
    leeboard.run("A finished choice?", choices=["Café", "茶"], **team)
    leeboard.run("A run out of budget?", number=True, topology="star", budget=1200, **team)
    subprocess.run([sys.executable, "-c", KILLED_IN_MID_CALL])
    people = [Agent(), Agent(), Agent(model="human:reader")]
    leeboard.run("A waiting run?", number=True, team=people, model="sim:")

    draft, source = auditors.lay_out(folder)
    leeboard.audit(draft, sources=source, model=auditors.any_role)
    waiting = leeboard.audit(draft, sources=source, model="human:chat")
    (ask,) = leeboard.inbox(waiting.run)
    leeboard.reply(ask.run, auditors.any_role([{"content": ask.text}]), who="reader")

    leeboard.duet("It began to rain.", model=lambda _: "As before.", turns=8, words_only=True)
    leeboard.sweep(quizzes.sums(folder, 2, policy=["single", "auto"]), out="results")
    with (
        BillingServer(lambda _: "Let me look again.") as server,
        leeboard.Guard(budget=9000) as guard,
    ):
        client = guard.wrap(openai.OpenAI(base_url=server.url, api_key="none"))
        messages = [{"role": "user", "content": "Is it ready?"}]
        for _ in range(5):
            reply = client.chat.completions.create(model="m", messages=messages, max_tokens=50)
            said = {"role": "assistant", "content": reply.choices[0].message.content}
            messages += [said, messages[0]]


def write(target):
    with tempfile.TemporaryDirectory() as name, chdir(name):
        folder = Path(name).resolve()
        os.environ.pop("OPENAI_BASE_URL", None)
        os.environ["LEEBOARD_STORE"] = str(store := folder / "store.db")
        fill(folder)
        with closing(sqlite3.connect(store, isolation_level=None)) as database:
            # The sweep's folder is journaled, and is this machine's.
            here = json.dumps(f"{folder}{os.sep}").strip('"')
            for table, column in (("runs", "spec"), ("events", "data")):
                database.execute(f"UPDATE {table} SET {column} = replace({column}, ?, '')", [here])
            database.execute("VACUUM")
        content = store.read_bytes()
    for path in (folder, ROOT, Path(sys.prefix)):
        assert os.fsencode(path) not in content, f"the store holds the path {path}"
    target.write_bytes(content)


if __name__ == "__main__":
    write(ROOT / "tests" / "stores" / f"{leeboard.__version__}.db")
