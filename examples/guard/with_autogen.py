"""An AutoGen team whose every call is counted, the speaker selector's too.

pip install autogen-agentchat "autogen-ext[openai]"
python examples/guard/with_autogen.py
"""

import asyncio
import os

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import MaxMessageTermination
from autogen_agentchat.teams import SelectorGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient

from leeboard import Guard

# AutoGen needs this for any model that it does not know by name.
ABILITIES = ("vision", "function_calling", "json_output", "structured_output")
INFO = dict.fromkeys(ABILITIES, False) | {"family": "unknown"}


async def main() -> None:
    model = OpenAIChatCompletionClient(
        model=os.environ.get("MODEL", "gpt-4o-mini-2024-07-18"), model_info=INFO
    )
    agents = [
        AssistantAgent("writer", model, system_message="Write or revise the slogan."),
        AssistantAgent("critic", model, system_message="Say what is wrong with the slogan."),
    ]
    with Guard(budget=5_000, on_loop="stop") as guard:
        stop = guard.autogen(model) | MaxMessageTermination(40)
        team = SelectorGroupChat(agents, model, termination_condition=stop)
        result = await team.run(task="We need a slogan for a boatyard.")
    print(result.messages[-1].to_text())
    print(f"{guard.result.outcome}: {guard.result.tokens} tokens, run {guard.result.run}")
    await model.close()


asyncio.run(main())
