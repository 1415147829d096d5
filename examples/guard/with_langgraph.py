"""A LangGraph agent that ends at its budget, or in a loop, with its best answer so far.

pip install langchain langchain-openai
python examples/guard/with_langgraph.py
"""

import os

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from leeboard import Guard


def search(query: str) -> str:
    """Search the archive."""
    return "The archive is being rebuilt. Try again."


with Guard(budget=5_000, on_loop="stop") as guard:
    model = ChatOpenAI(model=os.environ.get("MODEL", "gpt-4o-mini"))
    agent = create_agent(model, [search], middleware=[guard.langchain()])
    state = agent.invoke({"messages": "Find out who first fitted a leeboard. Don't give up."})

print(state["messages"][-1].text)
print(f"{guard.result.outcome}: {guard.result.tokens} tokens, run {guard.result.run}")
