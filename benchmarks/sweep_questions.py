"""MMLU questions for the study of teams: as they are, and with evidence dealt among the agents."""

import csv
import random
from pathlib import Path

from benchmarks.support import data_folder

# In characters. Short questions are what two cores can pay for.
LONGEST_ROW, LONGEST_QUESTION, LONGEST_PAIR = 170, 68, 65
AGENTS = 3
PROMPT_TUNING, SET = 40, 200


def short_questions() -> list[list[str]]:
    """Shuffled, so that any prefix is a fair sample. A row: question, 4 options, letter."""
    rows = {}
    for path in sorted((data_folder() / "questions").glob("mmlu_*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            for row in csv.reader(file):
                cells = [" ".join(cell.split()) for cell in row]
                question, a, b, c, d = (len(cell.rstrip(".")) for cell in cells[:5])
                is_short = question <= LONGEST_QUESTION and max(a + b, c + d) <= LONGEST_PAIR
                if is_short and len("".join(cells)) <= LONGEST_ROW:
                    rows[cells[0]] = [cells[0], *(o.rstrip(".") for o in cells[1:5]), cells[5]]
    shuffled = list(rows.values())
    random.Random(0).shuffle(shuffled)
    return [row for row in shuffled if len({option.lower() for option in row[1:5]}) == 4]


def deal(rows: list[list[str]]) -> list[list[str]]:
    """For each row, a card of the answer key for each agent. One card is this question's."""
    cards = [f"{row[1 + 'ABCD'.index(row[5])]} is the answer to: {row[0]}" for row in rows]
    chance, hands = random.Random(0), []
    for at, card in enumerate(cards):
        hand = [card, *chance.sample(cards[:at] + cards[at + 1 :], AGENTS - 1)]
        hands.append(chance.sample(hand, AGENTS))
    return hands


def write_questions(folder: Path) -> None:
    """Both halves of the study share their questions, and none of them was used for tuning."""
    rows = short_questions()[PROMPT_TUNING:]
    sets = {"tuning": rows[:SET], "public": rows[SET : 2 * SET], "split": rows[SET : 2 * SET]}
    folder.mkdir(parents=True, exist_ok=True)
    for name, chosen in sets.items():
        table = [["question", *"ABCD", "answer"], *chosen]
        if name == "split":
            hands = [[f"evidence_{agent + 1}" for agent in range(AGENTS)], *deal(chosen)]
            table = [row + hand for row, hand in zip(table, hands, strict=True)]
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(table)
