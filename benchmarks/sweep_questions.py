"""MMLU questions for the study of teams: as they are, and split so that no agent can answer."""

import csv
import random
from pathlib import Path

from benchmarks.support import data_folder

LONGEST = 220
"""Characters in a question and its options. Short ones are what a small CPU can pay for."""
LONGEST_PART = 110
"""An agent's reason is at most 40 tokens on the embedded model, and must hold its part."""
TUNING, REPORTED = 40, 200
SPLIT_QUESTION = "Which option answers the quiz question? Each of you holds a part of the quiz."


def short_questions() -> list[list[str]]:
    """Shuffled, so that any prefix is a fair sample. A row: question, 4 options, letter."""
    rows = {}
    for path in sorted((data_folder() / "questions").glob("mmlu_*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            for row in csv.reader(file):
                cells = [" ".join(cell.split()) for cell in row]
                if len("".join(cells)) <= LONGEST and max(map(len, parts(cells))) <= LONGEST_PART:
                    rows[cells[0]] = cells
    shuffled = list(rows.values())
    random.Random(0).shuffle(shuffled)
    return shuffled


def parts(row: list[str]) -> list[str]:
    """One agent has only the question. The others have two options each, and no question."""
    question, a, b, c, d = (cell.rstrip(".") for cell in row[:5])
    return [
        f"The quiz question is: {question}",
        f"Option A is {a}. Option B is {b}.",
        f"Option C is {c}. Option D is {d}.",
    ]


def write_questions(folder: Path) -> None:
    """Three sets that share no question: for tuning, and for each half of the study."""
    rows = short_questions()
    tuning, rest = rows[:TUNING], rows[TUNING:]
    sets = {"public": rest[:REPORTED], "split": rest[REPORTED : 2 * REPORTED]}
    folder.mkdir(parents=True, exist_ok=True)
    for name, chosen in (sets | {"public-tuning": tuning, "split-tuning": tuning}).items():
        table = [["question", *"ABCD", "answer"], *chosen]
        if name.startswith("split"):
            table = [["question", "evidence_1", "evidence_2", "evidence_3", "answer"]]
            table += [[SPLIT_QUESTION, *parts(row), row[5]] for row in chosen]
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(table)
