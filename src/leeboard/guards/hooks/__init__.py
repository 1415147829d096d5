"""Each framework's way to end a run gracefully. The counting is done by the guarded clients."""

from leeboard.errors import LeeboardError


def unreachable(model: object) -> LeeboardError:
    return LeeboardError(
        f"A guard cannot count the calls of a {type(model).__name__} this way. `wrap` takes the "
        "OpenAI and Anthropic clients and LangChain's models for them; AutoGen's and Pydantic AI's "
        "go through `autogen` and `pydantic_ai`. Reach other providers by an OpenAI-compatible URL."
    )
