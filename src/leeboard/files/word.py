"""A Word file as Markdown, and a revision of that Markdown put back into the file."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

import docx
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.text.paragraph import Paragraph

from leeboard.errors import LeeboardError
from leeboard.files.text import MIB, show_size

UNPACKED_LIMIT = 256 * MIB
XML_LIMIT = 32 * MIB
"""Parsed, XML takes up to twenty times its size."""
_MARK = re.compile(r"(#{1,6}) |- ")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_SPACES = {qn("w:tab"): " ", qn("w:br"): " ", qn("w:cr"): " ", qn("w:noBreakHyphen"): "-"}
_HIDDEN = ("del", "moveFrom", "Fallback", "pPr")
"""Tracked deletions, the second copy of a drawing, and tab stops."""


@dataclass(frozen=True, slots=True)
class _Block:
    """A paragraph, or a table's row."""

    element: Any
    cells: list[Any]
    mark: str

    @property
    def markdown(self) -> str:
        texts = [_text(cell).strip() for cell in self.cells]
        if self.mark == "|":
            return "| " + " | ".join(text.replace("|", r"\|") for text in texts) + " |"
        return self.mark + texts[0]


def read_word(content: bytes, source: str) -> tuple[str, list[str]]:
    """The body's text, with tracked changes as if accepted, and remarks on what is left out."""
    document, blocks = _open(content, source)
    text = "\n\n".join(block.markdown for block in blocks) + "\n"
    notes = document.element.xpath("//w:footnoteReference | //w:endnoteReference")
    return text, [f"The footnotes and endnotes of {source} were not read."] if notes else []


def write_word(text: str, original: bytes | None = None) -> bytes:
    """A Word file that reads as `text`. Whatever did not change in `original` is left alone."""
    document, blocks = _open(original, "The draft") if original else (docx.Document(), [])
    parts = re.split(r"\n{2,}|\n(?=[-#|]+ )", _NOT_XML.sub("", text))
    new = [part.strip().replace("\n", " ") for part in parts if part.strip()]
    matcher = SequenceMatcher(None, [block.markdown for block in blocks], new, autojunk=False)
    for change, start, end, new_start, new_end in matcher.get_opcodes():
        if change == "equal":
            continue
        at = start
        for place in range(new_start, new_end):
            match = _revised_from(new[place], blocks[at:end], new_end - place)
            if match is None:
                _add(document, new[place], blocks[at] if at < len(blocks) else None)
                continue
            for deleted in blocks[at : at + match]:
                _revise(deleted, None)
            _revise(blocks[at + match], new[place])
            at += match + 1
        for deleted in blocks[at:end]:
            _revise(deleted, None)
    document.save(saved := io.BytesIO())
    return saved.getvalue()


def _open(content: bytes, source: str) -> tuple[Any, list[_Block]]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            sizes = [(member.filename, member.file_size) for member in archive.infolist()]
        xml = sum(size for name, size in sizes if name.lower().endswith((".xml", ".rels")))
        if xml <= XML_LIMIT and sum(size for _, size in sizes) <= UNPACKED_LIMIT:
            document = docx.Document(io.BytesIO(content))
            return document, list(_blocks(document))
    except Exception as error:  # Zip, XML and package errors have no common base.
        raise LeeboardError(
            f"{source} is not a readable Word file ({type(error).__name__}). "
            "Save it as .docx, PDF or plain text."
        ) from None
    raise LeeboardError(
        f"{source} unpacks to over {show_size(XML_LIMIT)} of XML or {show_size(UNPACKED_LIMIT)} "
        "in all. Split it up."
    )


def _blocks(document: Any) -> Iterator[_Block]:
    styles = {style.style_id: (style.name or "").lower() for style in document.styles}
    for element in _within(document.element.body, "p", "tr"):
        if not _text(element).strip():
            continue
        if element.tag == qn("w:tr"):
            yield _Block(element, list(_within(element, "tc")), "|")
            continue
        style = styles.get(element.style, "")
        level = re.fullmatch(r"heading ([1-6])|title", style)
        listed = style.startswith("list") or element.xpath("w:pPr/w:numPr")
        mark = "#" * int(level[1] or 1) + " " if level else "- " if listed else ""
        yield _Block(element, [element], mark)


def _within(parent: Any, *names: str) -> Iterator[Any]:
    """The outermost visible descendants with these names."""
    for child in parent:
        name = str(child.tag).rpartition("}")[2]
        if name in names:
            yield child
        elif name not in _HIDDEN:
            yield from _within(child, *names)


def _pieces(element: Any) -> Iterator[tuple[Any, str]]:
    """Each text node with its text, and None with each space that stands for a break."""
    for place, child in enumerate(_within(element, "p", "t", "tab", "br", "cr", "noBreakHyphen")):
        if child.tag == qn("w:p"):
            yield None, " " if place else ""
            yield from _pieces(child)
        elif child.tag in _SPACES:
            yield None, _SPACES[child.tag]
        else:
            yield child, (child.text or "").replace("\n", " ")


def _text(element: Any) -> str:
    return "".join(text for _, text in _pieces(element))


def _revised_from(markdown: str, blocks: list[_Block], revisions: int) -> int | None:
    """Which of the next few changed blocks this is a revision of, if any."""
    words = set(markdown.split())
    likeness = {
        place: len(words & set(block.markdown.split())) / len(words)
        for place, block in enumerate(blocks[:8])
        if markdown.startswith(block.mark)
    }
    best = max(likeness, key=likeness.__getitem__, default=None)
    if best is not None and likeness[best] >= 0.5:
        return best
    return 0 if 0 in likeness and len(blocks) >= revisions else None


def _revise(block: _Block, markdown: str | None) -> None:
    if markdown is None:
        if block.element.xpath(".//w:drawing | .//w:pict | .//w:sectPr"):
            _set_text(block.element, "")
        else:
            block.element.getparent().remove(block.element)
        return
    texts = [markdown.removeprefix(block.mark)]
    if block.mark == "|":
        cells = re.split(r"(?<!\\)\|", markdown.strip().removeprefix("|").removesuffix("|"))
        last = len(block.cells) - 1
        texts = [cell.replace(r"\|", "|") for cell in (*cells[:last], "|".join(cells[last:]))]
    for cell, text in zip_longest(block.cells, texts, fillvalue=""):
        _set_text(cell, text.strip())


def _set_text(element: Any, text: str) -> None:
    """Change only the words that differ, so that each run keeps its formatting."""
    pieces = list(_pieces(element))
    owners = [node for node, piece in pieces for _ in piece]
    nodes = [node for node, _ in pieces if node is not None]
    if not nodes:
        if text:
            element.findall(qn("w:p"))[0].add_r().add_t(text)
        return
    old, new = (re.findall(r"\w+|\W", each) for each in (_text(element), text))
    written: dict[Any, list[str]] = {node: [] for node in nodes}
    at, node = 0, nodes[0]
    for change, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        was = "".join(old[start:end])
        held = owners[at : at + len(was)]
        if change == "equal":
            for owner, character in zip(held, was, strict=True):
                if owner is not None:
                    written[node := owner].append(character)
        else:
            node = next((owner for owner in held if owner is not None), node)
            written[node] += new[new_start:new_end]
        at += len(was)
    for node, characters in written.items():
        node.text = "".join(characters)
        node.set(qn("xml:space"), "preserve")


def _add(document: Any, markdown: str, before: _Block | None) -> None:
    if before is None:
        paragraph = document.add_paragraph()
    else:
        anchor = before.element.getparent() if before.mark == "|" else before.element
        anchor.addprevious(element := OxmlElement("w:p"))
        paragraph = Paragraph(element, document)
    mark = _MARK.match(markdown)
    style = mark and (f"Heading {len(mark[1])}" if mark[1] else "List Bullet")
    if mark and style in document.styles:
        paragraph.style = style
        markdown = markdown[mark.end() :]
    paragraph.add_run(markdown)
