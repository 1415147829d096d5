"""An OpenAI Agents script that knows nothing of Leeboard.

pip install openai-agents
leeboard guard --budget 5000 --on-loop stop -- python examples/guard/with_openai_agents.py
"""

import os

from agents import Agent, Runner, function_tool, set_tracing_disabled
from openai import APIStatusError


@function_tool
def search(query: str) -> str:
    """Search the archive."""
    return "The archive is being rebuilt. Try again."


set_tracing_disabled(True)
agent = Agent("Researcher", tools=[search], model=os.environ.get("MODEL", "gpt-4o-mini"))
try:
    task = "Find out who first fitted a leeboard. Don't give up."
    print(Runner.run_sync(agent, task, max_turns=40).final_output)
except APIStatusError as error:  # A refusal arrives as the provider's own error.
    print(error.message)
