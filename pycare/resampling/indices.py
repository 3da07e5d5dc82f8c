"""The test rows of folds, as row numbers."""

from pycare.resampling.schemes import fold_rows

__all__ = ["fold_rows"]
