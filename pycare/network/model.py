"""The model of a partial-correlation network."""

from typing import Any

from pycare.core.options import check_intensity
from pycare.core.types import Data, Missing
from pycare.design.data import design_from_data
from pycare.design.design import Model
from pycare.network.fit import fit_network
from pycare.network.results import NetworkResults


class PartialCorrelations(Model):
    """The correlation of each pair of columns given all others, with a test of each.

    Parameters
    ----------
    exog
        The columns, such as genes, in any form that `CAR` takes. All must be numeric.
    covariates, missing
        As for `CAR`.

    References
    ----------
    Schäfer, J. and Strimmer, K. (2005). A shrinkage approach to large-scale covariance matrix
    estimation and implications for functional genomics. Statistical Applications in Genetics and
    Molecular Biology 4, article 32.

    Examples
    --------
    >>> import pycare
    >>> network = pycare.PartialCorrelations(pycare.datasets.load_swiss()).fit(lambda_=0)
    >>> network.edges("top", k=1)[["source", "target", "pcor"]].round(3)
          source     target   pcor
    0  Fertility  Education -0.596
    """

    def __init__(self, exog: Data, *, covariates: Data = None, missing: Missing = "raise") -> None:
        options: dict[str, Any] = {"covariates": covariates, "missing": missing, "fills": True}
        super().__init__(
            design_from_data(
                None, exog, response="none", factors="none", drop_intercept=False, **options
            )
        )

    def fit(self, *, lambda_: float | None = None, standardize: bool = True) -> NetworkResults:
        """Estimate and test all pairs. Their number does not add to the memory that it takes.

        Parameters
        ----------
        lambda_
            How far the correlations shrink towards 0; None takes the James-Stein estimate. With
            0, which needs more rows than columns, the tests are those of least squares.
        standardize
            Put all pairs on one scale before a null is fitted to them. False gives the recipe of
            R's GeneNet, with a warning, since on real data many of its edges are false.

        Returns
        -------
        NetworkResults
        """
        given = check_intensity("lambda_", lambda_)
        return NetworkResults(fit_network(self._design, given, bool(standardize)))

    def __repr__(self) -> str:
        return "<PartialCorrelations: {} rows, {} columns>".format(*self._design.data.x.shape)
