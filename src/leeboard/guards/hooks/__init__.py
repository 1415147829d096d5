"""Each framework's way to end a run gracefully. The counting is done by the guarded clients."""

from leeboard.errors import LeeboardError


def unreachable(model: object) -> LeeboardError:
    return LeeboardError(
        f"A guard cannot count the calls of a {type(model).__name__}. It takes the OpenAI and "
        "Anthropic clients, and the LangChain, AutoGen and Pydantic AI models that use them. For "
        "another provider, use its OpenAI-compatible address."
    )
