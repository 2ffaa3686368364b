"""Arrays of numbers in the server's binary format."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def unpacked(array: bytes, kind: str) -> NDArray[Any]:
    """Read the numbers that array_send wrote: a header, and then each member after its length."""
    return np.frombuffer(array, [("length", ">i4"), ("value", f">{kind}")], offset=20)["value"].astype(kind)
