"""Checking results against R, and moving objects both ways. R starts on first use.

Threads take turns in R. `compare` runs with R's default contrasts, handling of gaps and generator,
and leaves the session's options, random stream and variables as they were.
"""

from pycare.importance.fitted import LinearFit

# Each of these modules registers its twins.
from pycare.rbridge import care, dominance, fdrtool, rc, relaimpo, sda, segments  # noqa: F401
from pycare.rbridge.comparison import Comparison, compare
from pycare.rbridge.importing import from_r
from pycare.rbridge.script import write_script
from pycare.rbridge.twins import to_r

__all__ = ["Comparison", "LinearFit", "compare", "from_r", "to_r", "write_script"]
