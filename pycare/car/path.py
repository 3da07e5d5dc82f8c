"""Several shrinkage regressions of one response, as R's slm fits them."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pycare.car.estimates import Regressions
from pycare.car.plots import plot_path
from pycare.core.labels import INTERCEPT
from pycare.core.types import Data
from pycare.report.labels import GivenLabels
from pycare.report.plots import ranked_bars
from pycare.report.results import Results
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class SLMResults(Results[Regressions]):
    """Shrinkage linear models, from `slm`. Every field has a row for each model."""

    @property
    def coefficients(self) -> pd.DataFrame:
        """The intercept and the slopes; 0 for a column that a model leaves out."""
        return self._wide([np.append(fit.intercept, fit.slopes) for fit in self._estimate.models])

    @property
    def std_coefficients(self) -> pd.DataFrame:
        """The coefficients of the standardised variables."""
        return self._wide([np.append(0, fit.standardised) for fit in self._estimate.models])

    @property
    def R2(self) -> pd.Series:
        """The R² of the shrunk correlations."""
        return self.to_frame()["R2"]

    @property
    def sd_resid(self) -> pd.Series:
        """The standard deviation of a new response about its prediction."""
        return self.to_frame()["sd_resid"]

    @property
    def numpred(self) -> pd.Series:
        """The number of predictors."""
        return self.to_frame()["numpred"]

    @property
    def regularization(self) -> pd.DataFrame:
        """The intensities, in columns lambda and lambda_var."""
        return self.to_frame()[["lambda", "lambda_var"]]

    def predict(self, X: Data, *, verbose: bool = False) -> pd.DataFrame:
        """Predict new rows.

        Parameters
        ----------
        X
            The new rows. Columns are matched by name, and only those of some model are read.
        verbose
            Print each model's size.

        Returns
        -------
        DataFrame
            A column for each model; ``attrs["sd"]`` lists their `sd_resid`.
        """
        used = np.unique(np.concatenate([fit.columns for fit in self._estimate.models]))
        matrix, predictions = self._estimate.sample.read(X, used), []
        for fit in self._estimate.models:
            if verbose:
                print(f"Predicting from {len(fit.columns)} columns")
            every = np.array_equal(fit.columns, used)
            own = matrix if every else matrix.take(columns=np.searchsorted(used, fit.columns))
            predictions.append(fit.predict(own))
        frame = pd.DataFrame(
            np.column_stack(predictions), matrix.index, self._estimate.names.copy()
        )
        frame.attrs["sd"] = self.sd_resid.tolist()
        return frame

    def to_frame(self) -> pd.DataFrame:
        """A row for each model: numpred, lambda, lambda_var, R2, sd_resid."""
        rows = [
            (fit.size, fit.lambda_, fit.lambda_var, fit.rsquared, fit.sd_resid)
            for fit in self._estimate.models
        ]
        columns = ["numpred", "lambda", "lambda_var", "R2", "sd_resid"]
        return pd.DataFrame(rows, self._estimate.names.copy(), columns)

    def summary(
        self, *, top: int | None = 25, labels: GivenLabels = None, digits: int | None = None
    ) -> Summary:
        """The models, and the largest coefficients of the last five.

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
        facts = self._estimate.sample.facts() | {
            "No. predictors": len(self._estimate.sample.names),
            "No. models": len(self._estimate.models),
        }
        strength = self.std_coefficients.iloc[-5:].abs().max().to_numpy(copy=True)
        strength[0] = np.inf
        order = np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)]
        coefficients, notes = leading_rows(
            self.coefficients.iloc[-5:, order].T, top, "coefficients", "the coefficients field"
        )
        if len(self._estimate.models) > 5:
            notes.append("Coefficients are shown for the last five models.")
        tables = [
            Table.of_frame(self.to_frame(), {"sd_resid": ".5g"}),
            Table.of_frame(
                coefficients, dict.fromkeys(coefficients.columns, ".5g"), "Coefficients"
            ),
        ]
        summary = Summary("Shrinkage Linear Models", facts, tables, notes)
        return self._presented(summary, labels, digits)

    def plot(self, ax: "Axes | None" = None, *, labels: GivenLabels = None) -> "Axes":
        """The path of the standardised coefficients over the models; bars if there is only one.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.
        labels
            The text to show for a column or a term, by its name.

        Returns
        -------
        matplotlib.axes.Axes
        """
        slopes, label = self.std_coefficients.iloc[:, 1:], self._labeller(labels)
        if len(slopes) > 1:
            return plot_path(slopes, self.numpred.to_numpy(), ax, label)
        values = slopes.iloc[0, self._estimate.models[0].columns].sort_values(
            key=abs, ascending=False
        )
        return ranked_bars(values, ax, 25, "Standardised coefficient", label)

    def _wide(self, rows: list[Data]) -> pd.DataFrame:
        names = self._estimate.sample.names.astype(object).insert(0, INTERCEPT)
        table = np.zeros((len(rows), len(names)))
        for row, values, fit in zip(table, rows, self._estimate.models, strict=True):
            row[np.append(0, fit.columns + 1)] = values
        return pd.DataFrame(table, self._estimate.names.copy(), names.infer_objects())

    def _headline(self) -> str:
        count = len(self._estimate.models)
        return f"{count} model{'s' * (count > 1)} of up to {self.numpred.max()} columns"
