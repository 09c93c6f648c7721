"""Finds the one policy in a file: alone, or within a ConfigMap, Helm values, a HelmRelease or an Application."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from descheduler.files.tree import Node
from descheduler.files.yaml_reader import TEMPLATE, YamlError, read_trees
from descheduler.policy.problems import Problems, closest, same_word, shown
from descheduler.policy.schema import KIND, SETTINGS

MAX_FILE_VALUES = 150_000
MAX_POLICY_VALUES = 10_000
_MAX_STRINGS_WITHIN_STRINGS = 3
_COST_OF_A_STRING = 100  # Starting a parser is as much work as reading many values.

_HELM_KEY = "deschedulerPolicy"
_SURE_SIGN = re.compile(r"""deschedulerPolicy["']? *:|: *["']?(DeschedulerPolicy|descheduler/v1)""")
_WEAK_SIGN = re.compile(r"^(profiles|strategies):", re.MULTILINE)


@dataclass(frozen=True)
class Found:
    policy: Node
    holders: tuple[Node, ...]
    """The values that it lies within, outermost first."""
    helm_values: Node | None = None
    """The mapping that holds `deschedulerPolicy`."""


def find_policy(text: str, problems: Problems) -> Found:
    search = _Search(problems)
    try:
        documents = read_trees(text, MAX_FILE_VALUES)
        found = [each for document in documents for each in search.document(document, (), 0)]
    except YamlError as error:
        problems.stop(error.place, str(error))
    if not found:
        problems.stop(documents[0] if documents else Node(None, 1), _no_policy(documents))
    if len(found) > 1:
        lines = ", ".join(str(each.policy.line) for each in found[:10])
        problems.stop(found[1].policy, f"several policies in one file, at lines {lines}; keep one in each file")
    _check_text(found[0], problems)
    return found[0]


def _no_policy(documents: list[Node]) -> str:
    if not documents:
        return "no policy: the file is empty"
    kinds = dict.fromkeys(shown(kind) for document in documents if (kind := document.get("kind")).value)
    keys = [key for document in documents[:10] for key in list(document.entries)[:200]]
    misspelt = next((f" (is {key} a slip for that?)" for key in keys if closest(key, [_HELM_KEY], 0.85)), "")
    return (
        f"no policy in this file{', only ' + ', '.join(list(kinds)[:5]) if kinds else ''}; expected `kind: {KIND}`, "
        f"a ConfigMap that holds one, or Helm values with `{_HELM_KEY}`{misspelt}"
    )


class _Search:
    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._values_left = MAX_FILE_VALUES  # For all strings together.
        self._seen: dict[int, object] = {}  # Aliases share values. Holding each keeps its id from being reused.

    def document(self, node: Node, holders: tuple[Node, ...], depth: int) -> Iterator[Found]:
        found = list(self._within(node, holders, depth))
        if not found and _is_unlabelled_policy(node):
            found = [Found(node, holders)]
        yield from found

    def _within(self, node: Node, holders: tuple[Node, ...], depth: int) -> Iterator[Found]:
        if not isinstance(node.value, dict | list | str) or id(node.value) in self._seen:
            return
        self._seen[id(node.value)] = node.value
        if _is_policy(node):
            yield Found(node, holders)
            return
        holders = (*holders, node)
        if isinstance(node.value, str):
            yield from self._within_string(node, holders, depth)
        for item in node.items:
            yield from self._within(item, holders, depth)
        for key, child in node.entries.items():
            if key.lower() == _HELM_KEY.lower() and (isinstance(child.value, dict) or child.template):
                yield Found(child, holders, helm_values=node)
            elif key in ("name", "targetPath") and child.text.startswith(f"{_HELM_KEY}."):
                self._problems.error(child, "a part of the policy that is set here cannot be read; move it to values")
            elif key not in ("metadata", "status"):  # Both can hold a copy of the whole object.
                yield from self._within(child, holders, depth)

    def _within_string(self, node: Node, holders: tuple[Node, ...], depth: int) -> Iterator[Found]:
        sure = _SURE_SIGN.search(node.text)
        if depth >= _MAX_STRINGS_WITHIN_STRINGS or not (sure or _WEAK_SIGN.search(node.text)):
            return
        self._values_left -= _COST_OF_A_STRING
        try:
            documents = read_trees(node.text, MAX_FILE_VALUES, host=node)
            self._values_left -= sum(1 for document in documents for _ in document.walk())
        except YamlError:
            if sure:
                raise
            documents = []
            self._values_left -= len(node.text) // 2  # The most that can have been read.
        if self._values_left < 0:
            raise YamlError(node, f"the file's strings hold more than the limit of {MAX_FILE_VALUES:,} values")
        for document in documents:
            yield from self.document(document, holders, depth + 1)


def _is_policy(node: Node) -> bool:
    return node.get("kind").text.lower() == KIND.lower() or node.get("apiVersion").text.startswith("descheduler/")


def _is_unlabelled_policy(node: Node) -> bool:
    """Without `kind` and `apiVersion`. Helm values have a `nodeSelector` too, so that key proves nothing."""
    keys = ["profiles", "strategies", *(key for key in SETTINGS if key != "nodeSelector")]
    return not {"kind", "apiVersion"} & node.entries.keys() and any(same_word(key, keys) for key in node.entries)


def _check_text(found: Found, problems: Problems) -> None:
    """Faults of the policy's text, whatever its version. The rest of the file is not ours to judge."""
    nodes = list(found.policy.walk())
    if len(nodes) > MAX_POLICY_VALUES:
        problems.stop(found.policy, f"the policy has more than the limit of {MAX_POLICY_VALUES:,} values")
    templated = False
    for node in nodes:
        written = node.text + "".join(str(step) for step in node.path[-1:])
        # In PromQL, `${name}` is a group of label_replace's pattern.
        if TEMPLATE.search(written) and ("label_replace" not in written or "{{" in written):
            problems.error(node, "an unrendered template; render it first, as with `helm template` or `envsubst`")
            templated = True
    for node in (*found.holders, *nodes):
        if earlier := node.conflict():
            problems.error(node, f"also set on line {earlier.inner_line or earlier.line}, to something else; keep one")
    for node in nodes:
        if node.shadowed and not node.conflict():
            problems.warn(node, "set twice, to the same value")
    if templated:
        problems.raise_errors()
