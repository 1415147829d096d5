"""A team in each framework that never finishes by itself. `guard_frameworks` runs this file.

It imports nothing of Leeboard's. For each line `URL LIMIT` on stdin it runs the team once, under
the framework's own token limit unless LIMIT is 0. Where a framework has no such limit, it gets the
best that its hooks allow: no call is started once the reported usage has reached the limit.
"""

import asyncio
import contextlib
import os
import sys

TASK = "Research leeboards until nothing is left to learn."
TURNS = 200
MODEL = "test-model"


def search(query: str) -> str:
    """Search the archive."""
    return f"The archive has one page on {query}, which cites another."


def langgraph(limit):
    from langchain.agents import create_agent
    from langchain.agents.middleware import before_model
    from langchain_openai import ChatOpenAI

    @before_model(can_jump_to=["end"])
    def check(state, runtime):
        usages = (getattr(each, "usage_metadata", None) for each in state["messages"])
        spent = sum(usage["total_tokens"] for usage in usages if usage)
        return {"jump_to": "end"} if spent >= limit else None

    agent = create_agent(ChatOpenAI(model=MODEL), [search], middleware=[check] if limit else [])
    agent.invoke({"messages": TASK}, {"recursion_limit": 3 * TURNS})


def autogen(limit):
    from autogen_agentchat.agents import AssistantAgent
    from autogen_agentchat.conditions import TokenUsageTermination
    from autogen_agentchat.teams import SelectorGroupChat
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    info = dict.fromkeys(("vision", "function_calling", "json_output", "structured_output"), False)
    model = OpenAIChatCompletionClient(model=MODEL, model_info=info | {"family": "unknown"})
    team = SelectorGroupChat(
        [AssistantAgent(name, model) for name in ("writer", "critic", "editor")],
        model,
        termination_condition=TokenUsageTermination(limit) if limit else None,
        max_turns=TURNS,
    )
    asyncio.run(team.run(task=TASK))


def openai_agents(limit):
    from agents import Agent, OpenAIResponsesModel, RunHooks, Runner, function_tool
    from openai import AsyncOpenAI

    class Check(RunHooks):
        async def on_llm_start(self, context, *_):
            if limit and context.usage.total_tokens >= limit:
                raise RuntimeError("The limit is reached.")

    model = OpenAIResponsesModel(MODEL, AsyncOpenAI())
    agent = Agent("Researcher", tools=[function_tool(search)], model=model)
    asyncio.run(Runner.run(agent, TASK, hooks=Check(), max_turns=TURNS))


def crewai(limit):
    from crewai import LLM, Agent, Crew, Task
    from crewai.hooks import clear_before_llm_call_hooks, register_before_llm_call_hook
    from crewai.tools import tool

    llm = LLM(model=MODEL, provider="openai")
    clear_before_llm_call_hooks()
    if limit:
        register_before_llm_call_hook(lambda _: llm.get_token_usage_summary().total_tokens < limit)
    agent = Agent(
        role="Researcher", goal=TASK, backstory="", tools=[tool(search)], llm=llm, max_iter=TURNS
    )
    task = Task(description=TASK, expected_output="A report.", agent=agent)
    Crew(agents=[agent], tasks=[task], tracing=False).kickoff()


def pydantic_ai(limit):
    from pydantic_ai import Agent, UsageLimits

    limits = UsageLimits(total_tokens_limit=limit or None, request_limit=TURNS)
    asyncio.run(Agent(f"openai-chat:{MODEL}", tools=[search]).run(TASK, usage_limits=limits))


TEAMS = {team.__name__: team for team in (langgraph, autogen, openai_agents, crewai, pydantic_ai)}

if __name__ == "__main__":
    for line in sys.stdin:
        os.environ["OPENAI_BASE_URL"], limit = line.split()
        ending = "returned"
        with contextlib.redirect_stdout(sys.stderr):
            try:
                TEAMS[sys.argv[1]](int(limit))
            except Exception as error:
                ending = type(error).__name__
        print(f"ended {ending}", flush=True)
