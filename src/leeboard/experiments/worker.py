"""What runs on a Dask worker: single calls, with the worker's own keys and models."""

from typing import NamedTuple

from leeboard.errors import LeeboardError
from leeboard.experiments.lanes import make_wide_model
from leeboard.models.base import Fault, Model, ModelError, Reply, Request


class Recipe(NamedTuple):
    name: str
    base_url: str | None
    timeout: float


class Failure(NamedTuple):
    """Returned and not raised, since Dask would log an exception together with the prompt."""

    fault: Fault
    text: str
    retry_after: float | None = None


_models: dict[Recipe, Model] = {}


async def open_model(recipe: Recipe, request: Request) -> tuple[int, int] | Failure:
    """The model's bound on this prompt, and its slack past a cap."""
    try:
        model = await _opened(recipe)
    except LeeboardError as error:
        return Failure("setup", str(error))
    return model.prompt_bound(request), model.output_slack


async def complete_call(recipe: Recipe, request: Request) -> Reply | Failure:
    try:
        return await (await _opened(recipe)).complete(request)
    except ModelError as error:
        return Failure(error.fault, str(error), error.retry_after)
    except LeeboardError as error:
        return Failure("setup", str(error))


async def _opened(recipe: Recipe) -> Model:
    if recipe not in _models:
        model = make_wide_model(*recipe)
        await model.open()
        if _models.setdefault(recipe, model) is not model:
            await model.close()
    return _models[recipe]
