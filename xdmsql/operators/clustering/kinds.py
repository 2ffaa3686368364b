"""Similarities and clusters."""

from dataclasses import replace

from xdmsql.errors import InputError
from xdmsql.results.kind import Bundle, Kind, flat_kind
from xdmsql.schema.layout import FLOAT, Layout

SIMILARITIES = flat_kind("SIMILARITIES", "PAIR", {"a": "text", "b": "text", "similarity": FLOAT, "distance": FLOAT})

_MEMBER = {
    "unit": "text",
    "cluster": "integer",
    "membership": FLOAT,
    "similarity": FLOAT,
    "silhouette": FLOAT,
    "outlier": "boolean",
}
ASSIGNMENTS = flat_kind("CLUSTER-ASSIGNMENTS", "MEMBER", _MEMBER)
MEMBERS = flat_kind("MEMBERS", "MEMBER", _MEMBER)
SUMMARY = flat_kind(
    "SUMMARY",
    "CLUSTER",
    {
        "cluster": "integer",
        "size": "bigint",
        "outliers": "bigint",
        "silhouette": FLOAT,
        "representative": "text",
        "class": "text",
        "paths": "text[]",
    },
)
PATHS = flat_kind("PATHS", "PATH", {"cluster": "integer", "path": "text", "inside": FLOAT, "outside": FLOAT})
DENDROGRAM = flat_kind(
    "DENDROGRAM",
    "NODE",
    {"parent": "bigint", "height": FLOAT, "size": "bigint", "cluster": "integer", "unit": "text", "condition": "text"},
)
SCORES = flat_kind("SCORES", "SCORE", {"metric": "text", "value": FLOAT})
EXEMPLARS = flat_kind(
    "EXEMPLARS",
    "EXEMPLAR",
    {
        "weight": FLOAT,
        "fence": FLOAT,
        "clusters": "integer[]",
        "memberships": f"{FLOAT}[]",
        "names": "text[]",
        "weights": f"{FLOAT}[]",
        "words": "text[]",
        "word_weights": f"{FLOAT}[]",
    },
)
SCALES = flat_kind("SCALES", "SCALE", {"name": "text", "type": "text", "scale": FLOAT, "knee": FLOAT})
SEGMENTS = flat_kind(
    "SEGMENTS", "SEGMENT", {"cluster": "integer", "size": "bigint", "share": FLOAT, "description": "text"}
)
PROFILE = flat_kind(
    "PROFILE",
    "TRAIT",
    {
        "cluster": "integer",
        "parameter": "text",
        "category": "text",
        "mean": FLOAT,
        "overall_mean": FLOAT,
        "median": FLOAT,
        "overall_median": FLOAT,
        "words": "text",
    },
)
CLUSTERS = Bundle(
    "CLUSTERS", "CLUSTERS", (MEMBERS, SUMMARY, PATHS, DENDROGRAM, SCORES, EXEMPLARS, SCALES, SEGMENTS, PROFILE)
)


def require_clusters(name: str, layout: Layout) -> None:
    if layout.kind != CLUSTERS.name:
        raise InputError(f"'{name}' holds no clusters. Name the result of `mine clusters` first, and then the data.")


def with_unit_type(kind: Kind, unit_type: str) -> Kind:
    """Give a kind's columns of units their key's type, so that they join the user's data without a cast."""
    named = ("unit", "a", "b", "representative")
    return kind.with_columns(replace(one, type=unit_type) if one.name in named else one for one in kind.columns)
