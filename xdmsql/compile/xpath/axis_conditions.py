"""What each axis reaches in a node table: the conditions on its rows, and the paths that those can have."""

from collections.abc import Mapping

from xdmsql.compile.xpath.names import paths_matching
from xdmsql.compile.xpath.stored_node import ROW, TEXT, StoredNode
from xdmsql.language.xpath import ANY_NODE, KindTest, NameTest
from xdmsql.schema.nodes import ELEMENT, ROOT_PATH, Paths, Summary

TAIL = "tail"
_NONE: Paths = frozenset()
_BELOW = "{n}.id > {id} AND {n}.id < {last}"
_AT_OR_BELOW = "{n}.id >= {id} AND {n}.id < {last}"

# For each axis, which rows {n} are on it, which have their text on it, and which their tail.
CONDITIONS = {
    "child": {ROW: "{n}.parent = {id}", TEXT: "{n}.id = {id}", TAIL: "{n}.parent = {id}"},
    "descendant": {ROW: _BELOW, TEXT: _AT_OR_BELOW, TAIL: _BELOW},
    "descendant-or-self": {ROW: _AT_OR_BELOW, TEXT: _AT_OR_BELOW, TAIL: _BELOW},
    "parent": {ROW: "{n}.id = {parent}"},
    "following-sibling": {
        ROW: "{n}.parent = {parent} AND {n}.id > {last}",
        TAIL: "{n}.parent = {parent} AND {n}.id >= {id}",
    },
    "preceding-sibling": {
        ROW: "{n}.parent = {parent} AND {n}.id < {id}",
        TEXT: "{n}.id = {parent} AND {n}.id < {id}",
        TAIL: "{n}.parent = {parent} AND {n}.last < {id}",
    },
    "following": {ROW: "{n}.id > {last}", TEXT: "{n}.id >= {last} AND {found} > {end}", TAIL: "{found} > {end}"},
    "preceding": {ROW: "{n}.id < {id} AND {n}.last <= {id}", TEXT: "{n}.id <= {id} AND {found} < {start}",
                  TAIL: "{n}.id < {id} AND {found} < {start}"},
}  # fmt: skip


def reachable(summary: Summary, context: StoredNode, axis: str) -> dict[str, Paths]:
    """Give the paths of the rows that `CONDITIONS` can find on an axis."""
    own = context.paths
    parents = summary.parents(own) | context.owners
    if axis == "parent":
        return {ROW: parents}
    if axis == "child":
        return {ROW: summary.children(own), TEXT: own, TAIL: summary.children(own)}
    if axis.startswith("descendant"):
        below = summary.descendants(own)
        return {ROW: below | own if axis.endswith("self") else below, TEXT: below | own, TAIL: below}
    if axis.endswith("sibling"):
        siblings = summary.children(parents)
        return {ROW: siblings, TEXT: parents if "preceding" in axis else _NONE, TAIL: siblings}
    return dict.fromkeys((ROW, TEXT, TAIL), summary.descendants(frozenset([ROOT_PATH])))


def passing(summary: Summary, form: str, paths: Paths, test: NameTest | KindTest) -> Paths:
    """Keep the paths whose rows, texts or tails can pass a node test."""
    if form == ROW:
        return paths_matching(summary, paths, test)
    if test not in (ANY_NODE, KindTest("text")):
        return _NONE
    return paths & summary.of_kind(ELEMENT) if form == TEXT else paths


def summary_answers(summary: Summary, context: StoredNode, axis: str, wanted: Mapping[str, Paths]) -> bool:
    """Tell whether the summary alone can take a step from all the nodes of some paths, without a join."""
    if axis.startswith("descendant") and ROOT_PATH in context.paths:
        return True
    downwards = axis == "child" or axis.startswith("descendant")
    return downwards and not any(paths & summary.loose for paths in wanted.values())
