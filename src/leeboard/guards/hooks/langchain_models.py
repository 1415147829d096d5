"""LangChain's chat models and LangGraph's graphs, which need no `langchain` package."""

from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import (
    Runnable,
    RunnableBinding,
    RunnableConfig,
    RunnableLambda,
    RunnableWithFallbacks,
)

from leeboard.guards.clients import guarded_client, is_sdk_client
from leeboard.guards.core import Core
from leeboard.guards.hooks import unreachable
from leeboard.guards.refusals import ending_in

# ChatOpenAI calls the first of each pair for chat, and the second for all else.
_OPENAI = (("client", "root_client"), ("async_client", "root_async_client"))
_ANTHROPIC = ("_client", "_async_client")


def guarded_model(core: Core, model: Any) -> Any:
    if isinstance(model, RunnableBinding):
        return model.model_copy(update={"bound": guarded_model(core, model.bound)})
    if isinstance(model, RunnableWithFallbacks):
        first, *others = (guarded_model(core, each) for each in model.runnables)
        return model.model_copy(update={"runnable": first, "fallbacks": others})
    # Other wrappers show their model's clients as their own, but would not call the copies.
    if not isinstance(model, BaseChatModel):
        raise unreachable(model)
    clients: dict[str, Any] = {}
    for chat, root in _OPENAI:
        if is_sdk_client(client := getattr(model, root, None)):
            clients[root] = guarded_client(core, client)
            clients[chat] = clients[root].chat.completions
    for name in _ANTHROPIC:
        if is_sdk_client(client := getattr(model, name, None)):
            clients[name] = guarded_client(core, client)
    if not clients:
        raise unreachable(model)
    copy = model.model_copy()
    vars(copy).update(clients)
    return copy


def ending_gracefully(graph: Runnable[Any, Any]) -> Runnable[Any, Any]:
    """The graph, giving its latest state where a guard ends it."""

    def invoke(state: Any, config: RunnableConfig, **options: Any) -> Any:
        try:
            for latest in graph.stream(state, config, stream_mode="values", **options):
                state = latest
        except Exception as error:
            if ending_in(error) is None:
                raise
        return state

    async def ainvoke(state: Any, config: RunnableConfig, **options: Any) -> Any:
        try:
            async for latest in graph.astream(state, config, stream_mode="values", **options):
                state = latest
        except Exception as error:
            if ending_in(error) is None:
                raise
        return state

    return RunnableLambda(invoke, afunc=ainvoke, name=graph.get_name())
