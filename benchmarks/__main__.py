"""Runs the parts that are named first, or else all of them. The options after them go to each part."""

import compileall
import sys
from importlib import import_module
from itertools import takewhile

import xdmsql

PARTS = (
    "survey",
    "division",
    "reading",
    "reruns",
    "scale",
    "association",
    "closed",
    "association_features",
    "rule_use",
    "classification",
    "model_quality",
    "model_speed",
    "loading",
    "relational",
    "relational_learning",
    "rule_learners",
    "subtrees",
    "clustering",
    "temporal",
    "findings",
    "relational_findings",
    "subgroups",
    "recommender",
    "formats",
    "nightly",
)
ON_REQUEST = ("citus", "wide_inputs", "document_columns")  # for a cluster, a capped server, and one with libxml

if __name__ == "__main__":
    named = list(takewhile(lambda word: not word.startswith("-"), sys.argv[1:]))
    if set(named) - {*PARTS, *ON_REQUEST} or (not named and "--help" in sys.argv):
        raise SystemExit(f"{__doc__}\nParts: {', '.join(PARTS + ON_REQUEST)}. PART --help lists a part's options.")
    del sys.argv[1 : 1 + len(named)]
    compileall.compile_dir(xdmsql.__path__[0], quiet=1)  # as pip does on installing
    for part in named or PARTS:
        print(f"\n## {part}", flush=True)
        import_module(part).main()
