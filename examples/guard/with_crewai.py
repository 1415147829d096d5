"""A CrewAI script that knows nothing of Leeboard, and may live in another environment.

pip install crewai
leeboard guard --budget 5000 --on-loop stop -- python examples/guard/with_crewai.py
"""

import os

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from openai import APIStatusError


@tool
def search(query: str) -> str:
    """Search the archive."""
    return "The archive is being rebuilt. Try again."


researcher = Agent(
    role="Researcher",
    goal="Answer questions from the archive.",
    backstory="You never give up.",
    tools=[search],
    llm=LLM(model=os.environ.get("MODEL", "gpt-4o-mini"), provider="openai"),
)
task = Task(
    description="Find out who first fitted a leeboard.", expected_output="A name.", agent=researcher
)
try:
    print(Crew(agents=[researcher], tasks=[task], tracing=False).kickoff())
except APIStatusError as error:  # A refusal arrives as the provider's own error.
    print(error.message)
