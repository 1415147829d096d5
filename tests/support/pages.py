"""Logs to report on, and a page as its reader sees it."""

import json
import random
from html.parser import HTMLParser

_SYLLABLES = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
RUT = "Let me know if there is anything else that I can do."


def fresh(seed, words=25):
    """Text that shares nothing with that of another seed."""
    draw = random.Random(seed)
    return " ".join("".join(draw.choices(_SYLLABLES, k=3)) for _ in range(words))


def talk(new=6, repeats=8):
    return [*map(fresh, range(new)), *[RUT] * repeats]


def write_log(path, texts, speakers=("ann", "bob")):
    lines = (
        json.dumps({"speaker": speakers[at % len(speakers)], "text": text})
        for at, text in enumerate(texts)
    )
    path.write_text("\n".join(lines))
    return path


class Read(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self._pieces, self._hidden = [], [], False
        self.feed(path.read_text("utf-8"))
        self.text = " ".join(" ".join(self._pieces).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        self._hidden = tag in ("style", "script")

    def handle_data(self, data):
        self._pieces += [] if self._hidden else [data]

    def all(self, wanted):
        return [attributes for tag, attributes in self.elements if tag == wanted]

    @property
    def charts(self):
        pictures = [each for each in self.all("div") if each.get("role") == "img"]
        return [each["aria-label"].removeprefix("Chart: ") for each in pictures]

    @property
    def marked(self):
        turns = [each["id"] for each in self.all("li") if each.get("class") == "marked"]
        return [int(turn.rpartition("-")[2]) for turn in turns]
