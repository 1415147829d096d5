"""The CPU that a call costs in the OpenAI adapter, against the SDK's own typed method."""

import asyncio
import time
import timeit

import openai

from benchmarks.support import bootstrap
from leeboard.models.base import Message, Request, Usage
from leeboard.models.openai import OpenAIModel
from leeboard.models.prices import find_price
from tests.support.billing_server import BillingServer

PAIRS = 15
PROMPT = "How many piano tuners work in Chicago? " * 25


async def milliseconds_a_call(call, in_flight):
    """This thread's CPU time, which leaves out the server's threads."""
    batches = max(1, 32 // in_flight)
    start = time.thread_time()
    for _ in range(batches):
        await asyncio.gather(*(call() for _ in range(in_flight)))
    return (time.thread_time() - start) * 1000 / (batches * in_flight)


async def compare(url, in_flight):
    model = OpenAIModel("openai:model", url)
    request = Request((Message("user", PROMPT),), max_tokens=100)
    messages = [{"role": "user", "content": PROMPT}]
    async with openai.AsyncOpenAI(base_url=url, api_key="none", max_retries=0) as sdk:
        calls = (
            lambda: model.complete(request),
            lambda: sdk.chat.completions.create(model="model", messages=messages, max_tokens=100),
        )
        pairs = [
            [await milliseconds_a_call(call, in_flight) for call in calls] for _ in range(PAIRS + 1)
        ][1:]
    await model.close()
    print(
        f"{in_flight:3} in flight: adapter {bootstrap([ours for ours, _ in pairs])} ms, "
        f"adapter / SDK {bootstrap([ours / theirs for ours, theirs in pairs])}"
    )


def main():
    with BillingServer() as server:
        for in_flight in (1, 32, 256):
            asyncio.run(compare(server.url, in_flight))
    price = find_price("anthropic:claude-sonnet-4-5")
    seconds = timeit.repeat(
        lambda: (price.worst_cost(4000, 300), price.cost(Usage(1000, 200, 500))),
        timer=time.thread_time,
        number=1000,
        repeat=PAIRS,
    )
    print(f"pricing a reservation and its bill: {bootstrap([s * 1000 for s in seconds])} µs")


if __name__ == "__main__":
    main()
