"""Results as the objects that R's packages would have made."""

from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.errors import InputError
from pycare.rbridge.embedded import exclusive, robjects
from pycare.rbridge.values import as_r


@exclusive
def to_r(results: Any) -> Any:
    """The rpy2 object that R would have made, for R's own ``predict``, ``print`` and ``plot``.

    Parameters
    ----------
    results
        Those of `CAR`, `slm`, a refit, a cross-validation, `fdrtool`, relative importance or its
        bootstrap; or a DataFrame, a Series or an array.

    Returns
    -------
    rpy2 object
        Of the class that R's function returns, which for a bootstrap is ``booteval.relimp``. Plain
        data become a data frame, a vector or a matrix.

    References
    ----------
    Gautier, L. *rpy2: R in Python*. https://rpy2.github.io

    Examples
    --------
    >>> import pandas as pd
    >>> from pycare.rbridge import from_r, to_r
    >>> list(to_r(pd.DataFrame({"dose": [1.5, 3.0]})).rclass)
    ['data.frame']
    """
    converted, converter = object_of(results), robjects().default_converter
    with converter.context():  # rpy2's classes consult the active converter as they are built
        return converter.rpy2py(converted)


@singledispatch
def object_of(results: object) -> Any:
    if isinstance(results, pd.DataFrame | pd.Series | np.ndarray):
        return as_r(results)
    raise InputError(f"R has no counterpart of {type(results).__name__}: convert its to_frame()")
