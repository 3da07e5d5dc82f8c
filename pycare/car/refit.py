"""The labelled regression on selected columns."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pycare.blocks.matrix import Matrix
from pycare.car.refit_estimate import Refit
from pycare.car.regression import Regression
from pycare.core.errors import InputError
from pycare.core.labels import INTERCEPT
from pycare.core.types import Data, FloatArray
from pycare.design.rows import row_labels, shared_labels
from pycare.report.cells import Number
from pycare.report.labels import GivenLabels
from pycare.report.plots import ranked_bars
from pycare.report.results import Results
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class RefitResults(Results[Refit]):
    """A linear model of the selected columns, from `Selection.refit`.

    It has no standard errors or p-values: those of least squares are invalid after selection.
    """

    @property
    def params(self) -> pd.Series:
        """The intercept, then the slopes, then those of any covariates."""
        return self.to_frame()["coef"]

    @property
    def rsquared(self) -> float:
        """The share of the response's variance that the fitted values explain."""
        return self._estimate.rsquared

    @property
    def rsquared_shrunk(self) -> float:
        """The R² of the shrunk correlations, which R's ``slm`` reports."""
        return self._regression.rsquared

    @property
    def sd_resid(self) -> float:
        """The residual standard deviation that goes with `rsquared_shrunk`, as in R."""
        return self._regression.sd_resid

    @property
    def lambda_(self) -> float:
        """The shrinkage intensity of the correlations."""
        return self._regression.lambda_

    @property
    def lambda_var(self) -> float:
        """The shrinkage intensity of the variances."""
        return self._regression.lambda_var

    @property
    def fittedvalues(self) -> pd.Series:
        """The predictions for the fitted rows."""
        design = self._estimate.sample.design
        return self._by_row(self._estimate.fitted + (0 if design.offset is None else design.offset))

    @property
    def resid(self) -> pd.Series:
        """The response less the fitted values."""
        return self._by_row(self._estimate.sample.design.endog - self._estimate.fitted)

    def predict(self, exog: Data, *, covariates: Data = None) -> pd.Series:
        """Predict new rows.

        Parameters
        ----------
        exog
            The new rows. Columns are matched by name, and only the model's are read.
        covariates
            Their covariates, if the model has any and `exog` does not hold them.

        Returns
        -------
        Series
        """
        matrix = self._estimate.sample.read(exog, self._regression.columns)
        predicted = self._regression.predict(matrix) + self._estimate.sample.offset(exog)
        values = self._estimate.sample.read_covariates(covariates, exog)
        if values is not None and self._estimate.of_covariates is not None:
            if len(values) != len(predicted):
                raise InputError(f"covariates has {len(values)} rows but exog has {len(predicted)}")
            is_row = len(values) == 1 and any(isinstance(x, pd.Series) for x in (exog, covariates))
            if covariates is not None and not is_row:  # whose index holds the columns' names
                shared_labels({"exog": row_labels(exog), "covariates": row_labels(covariates)})
            predicted += self._estimate.of_covariates.predict(Matrix(values))
        return pd.Series(predicted, matrix.index, name=self._estimate.sample.endog_name)

    def to_frame(self) -> pd.DataFrame:
        """The coefficients (coef) and the standardised coefficients (std_coef)."""
        sample, parts = self._estimate.sample, [self._regression]
        names = [INTERCEPT, *sample.take(self._regression.columns)]
        if sample.covariates is not None and self._estimate.of_covariates is not None:
            parts.append(self._estimate.of_covariates)
            names += sample.covariates.names.tolist()
        columns = {
            "coef": np.hstack([sum(part.intercept for part in parts), *(p.slopes for p in parts)]),
            "std_coef": np.hstack([0, *(part.standardised for part in parts)]),
        }
        return pd.DataFrame(columns, names)

    def summary(
        self, *, top: int | None = 25, labels: GivenLabels = None, digits: int | None = None
    ) -> Summary:
        """The fit and its coefficients.

        Parameters
        ----------
        top
            How many coefficients to list; None for all.
        labels
            The text to show for a column or a term, by its name.
        digits
            The decimals to show, or the significant digits where sizes vary widely.

        Returns
        -------
        Summary
        """
        shrunk = self.lambda_ > 0 or self.lambda_var > 0
        facts = self._estimate.sample.facts() | {
            "No. predictors": len(self._regression.columns),
            "Method": "shrinkage" if shrunk else "least squares",
            "Lambda": self.lambda_,
            "Lambda (variances)": self.lambda_var,
            "R-squared": Number(self.rsquared),
            "R-squared (shrunk)": Number(self.rsquared_shrunk),
            "Residual sd": self.sd_resid,
        }
        table, notes = leading_rows(self.to_frame(), top, "coefficients")
        if self._estimate.of_covariates is not None:
            notes.append(
                "The covariates come last, unshrunk and unselected. R-squared includes them; the "
                "shrunk R-squared and the predictors' std_coef are those of the residuals."
            )
        notes.append(
            "The predictors were selected on these data, so ordinary p-values would be invalid "
            "and R-squared is optimistic; cross_validate() gives an honest error."
        )
        summary = Summary("CAR Regression", facts, [Table.of_frame(table, {"coef": ".5g"})], notes)
        return self._presented(summary, labels, digits)

    def plot(
        self, ax: "Axes | None" = None, *, top: int | None = 25, labels: GivenLabels = None
    ) -> "Axes":
        """Bars of the largest standardised coefficients.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.
        top
            How many bars to draw; None for all.
        labels
            The text to show for a column or a term, by its name.

        Returns
        -------
        matplotlib.axes.Axes
        """
        values = self.to_frame()["std_coef"].iloc[1:].sort_values(key=abs, ascending=False)
        return ranked_bars(values, ax, top, "Standardised coefficient", self._labeller(labels))

    @property
    def _regression(self) -> Regression:
        return self._estimate.models[0]

    def _by_row(self, values: FloatArray) -> pd.Series:
        return pd.Series(
            values, self._estimate.sample.design.exog.index, name=self._estimate.sample.endog_name
        )

    def _headline(self) -> str:
        return f"{len(self._regression.columns)} columns, R² = {self.rsquared:.4f}"
