"""Pages as HTML that needs no other file, and that can run no script but its own."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from leeboard.reports.charts import inline_svg
from leeboard.reports.page import Page
from leeboard.wording import printable


@dataclass(frozen=True, slots=True)
class Assets:
    """The one style sheet and the one script of a page, which its policy admits by their hashes."""

    style: str
    script: str
    allowed: Sequence[str] = ()
    """Further directives."""

    @property
    def policy(self) -> str:
        directives = (
            "default-src 'none'",
            f"style-src {_hash(self.style)}",
            f"script-src {_hash(self.script)}",
            "img-src data:",
            "base-uri 'none'",
            "form-action 'none'",
        )
        return "; ".join((*directives, *self.allowed))


def render(page: Page) -> str:
    return templates().get_template("report.html").render(page=page, assets=report_assets())


@cache
def report_assets() -> Assets:
    folder = files("leeboard.reports") / "templates"
    return Assets(*((folder / name).read_text("utf-8") for name in ("page.css", "page.js")))


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("leeboard.reports"),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["svg"] = inline_svg
    environment.filters["kind"] = lambda value: type(value).__name__
    return environment


def _printable(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return value


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
