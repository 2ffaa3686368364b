"""Ctrl-C does not wait for compiled code on the client."""

import subprocess
import sys

import pytest

from xdmsql.operators.clustering.tree_edit_distance import xted_distance

pytest.importorskip("xted")

# Such a tree takes x-ted minutes.
INTERRUPTED = """
import os, signal, threading
from xdmsql.operators.clustering.tree_edit_distance import xted_distance

# A spine of 500 nodes, each with a leaf before and a leaf after the next.
parents = [-1, *(2 * (n // 2) for n in range(1000)), *range(998, -1, -2)]
threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    xted_distance(parents, ["a"] * 1501, parents, ["b"] * 1501)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_a_long_edit_distance_ends_at_ctrl_c():
    done = subprocess.run([sys.executable, "-c", INTERRUPTED], capture_output=True, text=True, timeout=15)
    assert (done.returncode, done.stdout) == (0, "interrupted\n")


def test_large_trees_have_their_distance():
    flat = [-1] + [0] * 599
    assert xted_distance(flat, ["a"] * 600, flat[:-3], ["a"] * 595 + ["b"] * 2) == 5
