"""The console's routes."""

from functools import cache
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from leeboard.api.bridge import LONGEST_REPLY, record_reply
from leeboard.console.access import Gate
from leeboard.console.resuming import Resumer
from leeboard.console.screens import Screen, Screens
from leeboard.errors import LeeboardError
from leeboard.reports.rendering import Assets, report_assets, templates
from leeboard.runtime.store import Store
from leeboard.runtime.store_file import StoreError

LARGEST_BODY = 4 * LONGEST_REPLY + 1000
"""Bytes: the longest reply, in the widest characters."""


class _Answer(BaseModel):
    to: str
    text: str | None = None
    approve: bool = False


def make_app(store: Store, token: str, port: int, embeddings: bool) -> ASGIApp:
    resumer = Resumer(store.path)
    screens = Screens(store, resumer, embeddings)

    def index(request: Request) -> Response:
        return _show(request, screens.runs())

    def one_run(request: Request) -> Response:
        return _show(request, screens.run(**request.path_params))

    async def reply(request: Request) -> Response:
        try:
            answer = _Answer.model_validate_json(await _body(request))
        except ValidationError:
            raise HTTPException(400, 'Send JSON: "to", and "text" or "approve".') from None
        ask = await run_in_threadpool(
            record_reply, request.path_params["run"], **answer.model_dump(), store=store.path
        )
        resumer.start(ask.run)
        return Response(status_code=204)

    def resume(request: Request) -> Response:
        resumer.start(store.find(request.path_params["run"]).id)
        return Response(status_code=204)

    routes = [
        Route("/", index),
        Route("/runs/{run}", one_run),
        Route("/runs/{run}/{place:int}", one_run),
        Route("/runs/{run}/reply", reply, methods=["POST"]),
        Route("/runs/{run}/resume", resume, methods=["POST"]),
    ]
    app = Starlette(routes=routes, exception_handlers={LeeboardError: _explain})
    return Gate(app, token=token, port=port, policy=_assets().policy)


def _show(request: Request, screen: Screen) -> Response:
    """A page asks again with the version that it has, and gets nothing while that still holds."""
    if request.query_params.get("since") == screen.version:
        return Response(status_code=204)
    template = _templates().get_template("console.html")
    return HTMLResponse(template.render(screen=screen, page=screen.page(), assets=_assets()))


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"A reply may hold at most {LONGEST_REPLY:,} characters.")
    if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > LARGEST_BODY:
            raise too_large
    return bytes(body)


def _explain(request: Request, error: Exception) -> Response:
    status = 500 if isinstance(error, StoreError) else 400 if request.method == "POST" else 404
    return PlainTextResponse(str(error).encode(errors="replace"), status)


@cache
def _assets() -> Assets:
    shared, own = report_assets(), files("leeboard.console") / "templates"
    style, script = ((own / name).read_text("utf-8") for name in ("console.css", "console.js"))
    return Assets(shared.style + style, shared.script + script, ("connect-src 'self'",))


@cache
def _templates() -> Environment:
    loaders = [PackageLoader(f"leeboard.{package}") for package in ("console", "reports")]
    return templates().overlay(loader=ChoiceLoader(loaders))
