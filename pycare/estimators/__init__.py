"""CAR, CAT and RC as scikit-learn estimators.

The intensity is called `shrinkage` here, since scikit-learn reads a trailing underscore as
"fitted". Constant columns, which folds often have, are passed over without a warning.
"""

from pycare.core.extras import import_extra

import_extra("sklearn", "sklearn")
from pycare.estimators.car import CARRegressor, CARSelector  # noqa: E402
from pycare.estimators.cat import CATClassifier, CATSelector  # noqa: E402
from pycare.estimators.rc import RCSelector  # noqa: E402

__all__ = ["CARRegressor", "CARSelector", "CATClassifier", "CATSelector", "RCSelector"]
