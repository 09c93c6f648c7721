"""Values that remember where in a file they were written."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

KeyPath = tuple[str | int, ...]


@dataclass(slots=True, eq=False)
class Node:
    """Aliases share their nodes, so a node is never changed once it is read: `holding` makes another."""

    value: "dict[str, Node] | list[Node] | str | int | float | bool | None"
    line: int
    """From 1. For the value of a key, the key's line."""
    path: KeyPath = ()
    inner_line: int = 0
    """The line within a quoted string that holds a document. `line` is then where that string starts."""
    text: str = ""
    """A scalar as it was written: `1.10` for the number 1.1."""
    block_line: int = 0
    """Where the text of a `|` string starts."""
    aliased: bool = False
    """It has an anchor that is used."""
    template: bool = False
    """An unquoted `{{ ... }}`, which YAML takes for a mapping within a mapping."""
    shadowed: "Node | None" = field(default=None, repr=False)
    """The value that the same key had earlier in the same mapping."""

    @property
    def entries(self) -> dict[str, "Node"]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def items(self) -> list["Node"]:
        return self.value if isinstance(self.value, list) else []

    @property
    def children(self) -> Iterable["Node"]:
        return self.value.values() if isinstance(self.value, dict) else self.items

    def holding(self, value: "dict[str, Node] | list[Node] | str | int | float | bool | None") -> "Node":
        """Another value at the same place."""
        return replace(self, value=value)

    def get(self, *keys: str) -> "Node":
        """The value under these keys. An absent one is a null at the nearest place that exists."""
        node = self
        for key in keys:
            node = node.entries.get(key) or Node(None, node.line, node.path, node.inner_line)
        return node

    def nearest(self, path: Iterable[str | int]) -> "Node":
        """The deepest node that exists along the path."""
        node = self
        for step in path:
            if isinstance(step, str) and step in node.entries:
                node = node.entries[step]
            elif isinstance(step, int) and 0 <= step < len(node.items):
                node = node.items[step]
            else:
                break
        return node

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, in file order."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting.extend(reversed(list(node.children)))

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value

    def conflict(self) -> "Node | None":
        """An earlier occurrence of this node's key that says something else."""
        earlier = self.shadowed
        mine = self.plain() if earlier else None
        while earlier and earlier.plain() == mine:
            earlier = earlier.shadowed
        return earlier


def format_path(path: KeyPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:60]}" for step in path)
    return "".join(steps).removeprefix(".")
