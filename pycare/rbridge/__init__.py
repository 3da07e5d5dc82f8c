"""Checking results against R, and moving objects both ways. R starts on first use.

Threads take turns in R. `compare` runs with R's default contrasts, handling of gaps and generator,
and leaves the session's options, random stream and variables as they were.
"""

from importlib.resources import files

from pycare.importance.fitted import LinearFit

# Each of these modules registers its twins.
from pycare.rbridge import care, dominance, fdrtool, genenet, rc, relaimpo, sda, segments  # noqa: F401
from pycare.rbridge.comparison import Comparison, compare
from pycare.rbridge.exporting import to_r
from pycare.rbridge.importing import from_r
from pycare.rbridge.script import write_script

#: The path of an R file. Once it is sourced, tables reach R through reticulate with their names.
FOR_RETICULATE = str(files(__name__) / "reticulate.R")

__all__ = ["FOR_RETICULATE", "Comparison", "LinearFit", "compare", "from_r", "to_r", "write_script"]
