"""What the columns of similarities and clusters mean."""

from xdmsql.operators.clustering import kinds
from xdmsql.operators.result_meanings import ROW_ID, UNIT, Result, View

_CLUSTER = {**ROW_ID, "cluster": "The cluster's number.", "size": "How many units it has."}
_PAIR = {
    **ROW_ID,
    "a": "The key of one unit.",
    "b": "The key of the other.",
    "similarity": "How alike they are, from 0 to 1.",
    "distance": "For the edit measures the number of edits, and for the others 1 less the similarity.",
}
_MEMBER = {
    **ROW_ID,
    **UNIT,
    "cluster": "The number of its cluster. It is null for a unit that is in none.",
    "membership": "How much it belongs to the cluster. That is 1, except under `fuzzy` and `mixture`.",
    "similarity": "Its similarity to the cluster's representative.",
    "silhouette": "How much nearer it is to its own cluster than to the next, from -1 to 1.",
    "outlier": "Whether it is in no cluster, alone in one, or unusually far from the representative.",
}
_SUMMARY = {
    **_CLUSTER,
    "outliers": "How many of them are outliers.",
    "silhouette": "Their mean silhouette.",
    "representative": "The key of its most typical unit, the medoid.",
    "class": "With `--class`, its commonest class.",
    "paths": "The three paths that most set it apart.",
}
_PATH = {
    **_CLUSTER,
    "path": "A path. For the measure `content` it is a word, and for rows a condition.",
    "inside": "The share of the cluster's units that have it.",
    "outside": "The share of the other units that have it.",
}
_NODE = {
    **_CLUSTER,
    "parent": "The `id` of the node above it.",
    "height": "The distance at which its parts were merged or split.",
    "cluster": "The cluster that it lies in.",
    "unit": "For a leaf, the first of the equal units that it stands for.",
    "condition": "In a concept tree, the test that leads to it.",
}
_SCORE = {
    **ROW_ID,
    "metric": "`clusters`, `units`, `outliers` or `silhouette`, and with a class also `ari`, `nmi` or `purity`.",
    "value": "Its value.",
}
_SEGMENT = {
    **_CLUSTER,
    "share": "That size as a share of all units.",
    "description": "Up to four traits that tell it from the other clusters, each with its median or share.",
}
_TRAIT = {
    **_CLUSTER,
    "parameter": "The parameter.",
    "category": "One of the cluster's ten commonest categories of it. It is null for a number.",
    "mean": "The mean in the cluster, or the category's share. A date is in seconds since 1970.",
    "overall_mean": "The same among all units.",
    "median": "The median in the cluster.",
    "overall_median": "The median among all units.",
    "words": "The comparison in words.",
}

RESULTS = (
    Result(
        "Similarities", ["SIMILARITIES"], "`mine similarity`", [View(kinds.SIMILARITIES, "One row is a pair.", _PAIR)]
    ),
    # The tables exemplars and scales are what `assign` reads, and are not for users.
    Result(
        "Clusters",
        ["CLUSTERS"],
        "`mine clusters`",
        [
            View(kinds.MEMBERS, "One row is a unit in a cluster.", _MEMBER),
            View(kinds.SUMMARY, "One row is a cluster.", _SUMMARY, table="summary"),
            View(kinds.PATHS, "One row is one of the ten paths that most set a cluster apart.", _PATH, table="paths"),
            View(kinds.SEGMENTS, "For rows of a table, one row is a cluster in words.", _SEGMENT, table="segments"),
            View(kinds.PROFILE, "For rows of a table, one row is a trait of a cluster.", _TRAIT, table="profile"),
            View(kinds.DENDROGRAM, "One row is a node, if the method builds a tree.", _NODE, table="dendrogram"),
            View(kinds.SCORES, "One row is a figure about the whole clustering.", _SCORE, table="scores"),
        ],
    ),
    Result(
        "Assignments",
        ["CLUSTER-ASSIGNMENTS"],
        "`assign`",
        [View(kinds.ASSIGNMENTS, "One row is a new unit in a cluster.", _MEMBER)],
    ),
)
