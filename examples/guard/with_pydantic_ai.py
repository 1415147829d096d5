"""A Pydantic AI agent that ends at its budget, or in a loop, with its best answer so far.

pip install "pydantic-ai-slim[openai]"
python examples/guard/with_pydantic_ai.py
"""

import os

from pydantic_ai import Agent

from leeboard import Guard


def search(query: str) -> str:
    """Search the archive."""
    return "The archive is being rebuilt. Try again."


with Guard(budget=5_000, on_loop="stop") as guard:
    model = "openai-chat:" + os.environ.get("MODEL", "gpt-4o-mini")
    agent = Agent(model, tools=[search], capabilities=[guard.pydantic_ai()])
    result = agent.run_sync("Find out who first fitted a leeboard. Don't give up.")

print(result.output)
print(f"{guard.result.outcome}: {guard.result.tokens} tokens, run {guard.result.run}")
