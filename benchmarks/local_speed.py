"""Speed of the embedded model, and what quantising it costs in accuracy.

python -m benchmarks.local_speed speed smollm2 [--repeats 5]
python -m benchmarks.local_speed accuracy smollm2-135m gpt2 [--repeats 5]
"""

import argparse
import asyncio
import shutil
import time
from collections import defaultdict
from pydoc_data.topics import topics

import numpy as np
from scipy.special import log_softmax

from benchmarks.support import bootstrap
from leeboard.models.base import Message, Request
from leeboard.models.local import LocalModel
from leeboard.models.local.checkpoint import locate
from leeboard.models.local.conversion import converted
from leeboard.models.local.network import Feed, Network, thread_count
from leeboard.models.local.shape import read_shape
from leeboard.models.local.vocabulary import Vocabulary

PASSAGE_TOKENS = 128
REPLY_TOKENS = 12


def passages(name, count):
    """Openings of the Python language reference, which every installation has."""
    vocabulary = Vocabulary(locate(name))
    texts = dict.fromkeys(" ".join(text.split("\n", 2)[-1].split()) for text in topics.values())
    encoded = (vocabulary.encode(text[:2000])[:PASSAGE_TOKENS] for text in texts)
    return vocabulary, [tokens for tokens in encoded if len(tokens) == PASSAGE_TOKENS][:count]


async def speed(name, repeats, batch):
    model = LocalModel(name)
    await model.open()
    vocabulary, texts = passages(name, repeats + 1)
    rates = defaultdict(list)

    async def measure(label, text, calls, max_tokens):
        message = (Message("user", text),)
        requests = [Request(message, max_tokens, 0.7, seed, raw=True) for seed in range(calls)]
        wall, cpu = time.perf_counter(), time.process_time()
        replies = await asyncio.gather(*map(model.complete, requests))
        spent = np.array([time.perf_counter() - wall, time.process_time() - cpu])
        tokens = sum(r.usage.input if max_tokens == 1 else r.usage.output for r in replies)
        rates[label].append(tokens / spent)

    for text in map(vocabulary.decode, texts):
        await measure("prompt", text, 1, 1)
        await measure("prompt, cached", text, 1, 1)
        await measure("generated, alone", text, 1, REPLY_TOKENS)
        await measure(f"generated, {batch} calls", text, batch, REPLY_TOKENS)
    print(f"{name}, {thread_count()} threads: tokens a second | tokens a CPU second")
    warm = {label: np.array(pairs[1:]) for label, pairs in rates.items()}
    for label, pairs in warm.items():
        print(f"  {label}:", " | ".join(bootstrap(column, digits=1) for column in pairs.T))
    cold, cached, alone, together = (pairs[:, 0] for pairs in warm.values())
    print(f"  cached / cold: {bootstrap(cached / cold)}")
    print(f"  batched / alone: {bootstrap(together / alone)}")


def accuracy(name, repeats):
    checkpoint = locate(name)
    shape = read_shape(checkpoint)
    float_folder = converted(checkpoint, shape, quantise=False)
    try:
        networks = Network(float_folder, shape), Network(converted(checkpoint, shape), shape)
        rows = [compare(networks, tokens) for tokens in passages(name, repeats)[1]]
    finally:
        shutil.rmtree(float_folder, ignore_errors=True)
    print(f"{name} against float32, {len(rows)} passages of {PASSAGE_TOKENS} tokens")
    labels = "same top token", "KL divergence", "perplexity ratio", "CPU speed-up"
    for label, column in zip(labels, np.array(rows).T, strict=True):
        print(f"  {label}: {bootstrap(column, digits=3)}")


def compare(networks, tokens):
    def read(network):
        start = time.process_time()
        [logits] = network.forward([Feed(network.new_memory(len(tokens)), 0, tokens, len(tokens))])
        return time.process_time() - start, log_softmax(logits[:-1], axis=1)

    (exact_time, exact), (our_time, ours) = map(read, networks)
    return (
        np.mean(exact.argmax(axis=1) == ours.argmax(axis=1)),
        (np.exp(exact) * (exact - ours)).sum(axis=1).mean(),
        np.exp((exact - ours)[np.arange(len(ours)), tokens[1:]].mean()),
        exact_time / our_time,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=["speed", "accuracy"])
    parser.add_argument("models", nargs="+")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--batch", type=int, default=5)
    arguments = parser.parse_args()
    for name in arguments.models:
        if arguments.measure == "speed":
            asyncio.run(speed(name, arguments.repeats, arguments.batch))
        else:
            accuracy(name, arguments.repeats)
