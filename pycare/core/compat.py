"""What differs among the supported versions of the dependencies."""

from typing import Any

import pandas as pd

_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))

# Options of read_csv. Before 3.1 its default misses the last bits; since then this is deprecated.
EXACT_FLOATS: dict[str, Any] = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}
