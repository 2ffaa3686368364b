from contextlib import contextmanager

import pytest

from xdmsql.compile.association import dense_plan, eclat_walk, postings, sparse_plan
from xdmsql.mining import basket_encoding


@contextmanager
def _forced(plan, split=False):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(basket_encoding, "prefers_bitmaps", lambda *_: plan.startswith("dense"))
        patch.setattr(sparse_plan, "_SHORT_BITMAP", 2 if plan == "sparse, in pieces" else 1024)
        if plan.endswith("in pieces"):
            patch.setattr(postings, "passes_for", lambda *_, **__: 2)
            patch.setattr(sparse_plan, "BYTES_A_PASS", 160)
            patch.setattr(dense_plan, "_BUNDLE", 2)
            patch.setattr(dense_plan, "_NARROWEST_TO_FOLD", 0)
            patch.setattr(dense_plan, "_BITS_A_FOLDED_ONE", 0)
            patch.setattr(eclat_walk, "_FEWEST_SIBLINGS_TO_FOLD", 3)
            patch.setattr(dense_plan, "_PROMISING", 10**6)
            patch.setattr(basket_encoding, "_SPREAD_OF_KEYS", 0)
        patch.setattr("xdmsql.postgres.runner.SPLIT_WORK", 0 if split else 10**18)
        yield


@pytest.fixture(scope="session")
def forced():
    """Makes one run take a given plan, whatever the data."""
    return _forced


@pytest.fixture(scope="session", params=["sparse", "sparse, in pieces", "dense", "dense, in pieces"])
def plan(request):
    return request.param


@pytest.fixture(scope="session", params=[False, True], ids=["whole", "split"])
def split(request):
    return request.param
