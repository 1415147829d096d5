"""Keys and values already computed, in a radix tree, so that a shared prefix is stored once."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from leeboard.models.local.network import Memory


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    length = min(len(first), len(second))
    if first[:length] == second[:length]:
        return length
    return next((at for at in range(length) if first[at] != second[at]), length)


@dataclass(eq=False, slots=True)
class _Node:
    tokens: list[int]
    memory: Memory
    parent: "_Node | None"
    children: "dict[int, _Node]" = field(default_factory=dict)


class PrefixCache:
    """Holds at most `limit` bytes, dropping the ends of the least recently used sequences."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.size = 0
        self._root = _Node([], np.empty(0, np.float32), None)
        # A node always comes after its children here, so the first is a leaf.
        self._by_age: OrderedDict[_Node, None] = OrderedDict()

    def known(self, tokens: list[int]) -> int:
        return sum(length for _, _, length in self._path(tokens))

    def restore(self, tokens: list[int], memory: Memory) -> int:
        """Copy the longest known prefix of `tokens` into `memory`, and return its length."""
        end, last = 0, self._root
        for last, start, length in self._path(tokens):
            end = start + length
            memory[..., start:end, :] = last.memory[..., :length, :]
        self._touch(last)
        return end

    def store(self, tokens: list[int], memory: Memory) -> None:
        tokens = tokens[: self.limit // memory[..., 0, :].nbytes]
        end, last = 0, self._root
        for node, start, length in list(self._path(tokens)):
            end = start + length
            last = node if length == len(node.tokens) else self._split(node, length)
        if end < len(tokens):
            leaf = _Node(tokens[end:], memory[..., end : len(tokens), :].copy(), last)
            last.children[tokens[end]] = leaf
            last = leaf
            self.size += leaf.memory.nbytes
        self._touch(last)
        while self.size > self.limit:
            oldest, _ = self._by_age.popitem(last=False)
            assert oldest.parent is not None
            del oldest.parent.children[oldest.tokens[0]]
            self.size -= oldest.memory.nbytes

    def _path(self, tokens: list[int]) -> Iterator[tuple[_Node, int, int]]:
        """Each node along `tokens`, where it starts, and how much of it matches."""
        node, start = self._root, 0
        while start < len(tokens) and (child := node.children.get(tokens[start])):
            length = shared_length(child.tokens, tokens[start : start + len(child.tokens)])
            yield child, start, length
            if length < len(child.tokens):
                return
            node, start = child, start + length

    def _split(self, node: _Node, length: int) -> _Node:
        assert node.parent is not None
        head = _Node(node.tokens[:length], node.memory[..., :length, :].copy(), node.parent)
        node.parent.children[node.tokens[0]] = head
        node.tokens, node.memory = node.tokens[length:], node.memory[..., length:, :].copy()
        node.parent, head.children[node.tokens[0]] = head, node
        return head

    def _touch(self, node: _Node) -> None:
        while node.parent is not None:
            self._by_age[node] = None
            self._by_age.move_to_end(node)
            node = node.parent
