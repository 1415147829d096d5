"""How good and how fast is the placement of correctors?

python -m benchmarks.placement
"""

import subprocess
import sys
import time
from itertools import combinations

import networkx as nx
import numpy as np

from benchmarks.support import bootstrap, wilson
from leeboard.files.graphs import load_graph
from leeboard.theory.graph import Graph
from leeboard.theory.placement import STRENGTH, WEIGHT, place, place_greedily

GRAPHS = 300
NODES, COUNT, PAIRS = 2_000, 20, 5

PEAK_MEMORY = f"""
import resource, sys, networkx, leeboard.api.plan_place as api
graph = networkx.connected_watts_strogatz_graph({NODES}, 6, 0.1, seed=0)
api.plan_place(graph=graph, count={COUNT})
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(peak // (2**20 if sys.platform == "darwin" else 2**10))
"""


def small_case(seed: int) -> tuple[Graph, int]:
    """6 to 16 nodes and any count. Half the graphs are weighted and a third directed."""
    rng = np.random.default_rng(seed)
    size = int(rng.integers(6, 17))
    weights = (rng.random((size, size)) < rng.uniform(0, 0.3)).astype(float)
    for node in range(1, size):
        weights[node, rng.integers(node)] = 1
    if seed % 2:
        weights *= rng.uniform(0.2, 2, (size, size))
    if seed % 3:
        weights = np.maximum(weights, weights.T)
    return Graph(tuple(map(str, range(size))), weights), int(rng.integers(1, size))


def matrix(graph: Graph) -> np.ndarray:
    return np.diag(graph.weights.sum(axis=1) + STRENGTH) - graph.weights


def brute_force(graph: Graph, count: int) -> float:
    """Invert the whole matrix for every set."""
    sets = np.array(list(combinations(range(len(graph.names)), count)))
    matrices = np.tile(matrix(graph), (len(sets), 1, 1))
    matrices[np.arange(len(sets))[:, None], sets, sets] += WEIGHT
    return np.trace(np.linalg.inv(matrices), axis1=1, axis2=2).min()


def invert_each_step(graph: Graph, count: int) -> list[int]:
    """The plain greedy rule: one inversion for each corrector, with the routine `place` uses."""
    current, nodes = matrix(graph), []
    for _ in range(count):
        inverse = np.linalg.inv(current)
        gains = np.einsum("ij,ji->i", inverse, inverse) / (1 / WEIGHT + inverse.diagonal())
        gains[nodes] = -np.inf
        nodes.append(int(gains.argmax()))
        current[nodes[-1], nodes[-1]] += WEIGHT
    return nodes


def quality() -> None:
    excess = {"place": [], "greedy": [], "greedy and swaps": []}
    for seed in range(GRAPHS):
        graph, count = small_case(seed)
        best = brute_force(graph, count)
        found = (
            place(graph, count),
            place_greedily(graph, count, STRENGTH, WEIGHT, swaps=False),
            place_greedily(graph, count, STRENGTH, WEIGHT),
        )
        for gaps, placement in zip(excess.values(), found, strict=True):
            gaps.append(100 * abs(placement.error / best - 1))
    print("| method | optimal | mean excess, % | worst, % |")
    for method, gaps in excess.items():
        optimal = wilson(sum(gap < 1e-7 for gap in gaps), GRAPHS)
        print(f"| {method} | {optimal} | {bootstrap(gaps, digits=3)} | {max(gaps):.2f} |")


def cpu_time(method, graph: Graph) -> float:
    began = time.process_time()
    method(graph, COUNT)
    return time.process_time() - began


def speed() -> None:
    times = []
    for seed in range(PAIRS):
        graph = load_graph(nx.connected_watts_strogatz_graph(NODES, 6, 0.1, seed=seed))
        times.append((cpu_time(invert_each_step, graph), cpu_time(place, graph)))
    slow, fast = np.array(times).T
    print(f"inverting each step {np.median(slow):.1f} s, place {np.median(fast):.2f} s")
    print(f"ratio {bootstrap(slow / fast, digits=1)}, lowest {min(slow / fast):.1f}")


def memory() -> None:
    if sys.platform == "win32":
        print("peak memory is not measured on Windows")
        return
    peak = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY], encoding="utf-8")
    print(f"peak memory of the whole process: {peak.strip()} MiB")


if __name__ == "__main__":
    # A child process inherits its parent's peak, so memory goes first.
    memory()
    quality()
    speed()
