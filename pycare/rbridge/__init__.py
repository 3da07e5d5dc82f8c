"""Checking results against R, and moving objects both ways. R starts on first use.

Threads take turns in R. `compare` runs with R's default contrasts, handling of gaps and generator,
and leaves the session's options, random stream and variables as they were.
"""

from pycare.importance.fitted import LinearFit
from pycare.rbridge import care, dominance, fdrtool, relaimpo, sda  # noqa: F401  (each registers)
from pycare.rbridge.comparison import Comparison, compare
from pycare.rbridge.importing import from_r
from pycare.rbridge.twins import to_r

__all__ = ["Comparison", "LinearFit", "compare", "from_r", "to_r"]
