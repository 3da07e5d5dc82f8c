"""Several shrinkage regressions of one response, as R's slm fits them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pycare.car.diagnostics import column_doubts, units_doubts, warn_once_each
from pycare.car.plots import plot_path
from pycare.car.regression import Regression, shrinkage_regression
from pycare.core.errors import ShrinkageWarning, warn
from pycare.core.options import check_intensity
from pycare.core.types import Data, IntArray
from pycare.design.design import Design
from pycare.report.legacy import SampleResults
from pycare.report.plots import ranked_bars
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table
from pycare.shrinkage.passes import compute_moments

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INTERCEPT = "(Intercept)"


def fit_regressions(
    design: Design,
    models: Sequence[IntArray],
    lambda_: float | None,
    lambda_var: float | None,
    *,
    diagonal: bool,
) -> tuple[Regression, ...]:
    """Each model estimates its own intensities, unless they are given."""
    lambda_ = check_intensity("lambda_", lambda_)
    lambda_var = check_intensity("lambda_var", lambda_var)
    regressions, doubts = [], []
    for columns in models:
        every = np.array_equal(columns, np.arange(design.exog.shape[1]))
        matrix = design.exog if every else design.exog.take(columns=columns)
        pairs = lambda_ is None or not diagonal
        moments = compute_moments(matrix, design.endog, design.weights, pairs=pairs)
        regression, rank = shrinkage_regression(moments, columns, lambda_, lambda_var, diagonal)
        regressions.append(regression)
        doubts += column_doubts(moments, rank) + units_doubts(
            design, moments, regression.lambda_var
        )
    warn_once_each(doubts)
    if any(regression.rsquared > 1 for regression in regressions):
        warn(
            "with diagonal=True, R2 is a sum of squared marginal correlations and no real R²: "
            "it exceeds 1, so sd_resid is NaN",
            ShrinkageWarning,
        )
    return tuple(regressions)


@dataclass(frozen=True, eq=False, repr=False)
class SLMResults(SampleResults):
    """Shrinkage linear models, from `slm`. Every field has a row for each model."""

    _regressions: tuple[Regression, ...]
    _model_names: pd.Index
    _given: tuple[float | None, float | None, bool]  # lambda_, lambda_var and diagonal

    @property
    def coefficients(self) -> pd.DataFrame:
        """The intercept and the slopes; 0 for a column that a model leaves out."""
        return self._wide([np.append(fit.intercept, fit.slopes) for fit in self._regressions])

    @property
    def std_coefficients(self) -> pd.DataFrame:
        """The coefficients of the standardised variables."""
        return self._wide([np.append(0, fit.standardised) for fit in self._regressions])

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
        """Predict new rows, a column for each model; ``attrs["sd"]`` lists their `sd_resid`.

        Columns are matched by name, and only those of some model are read.
        """
        used = np.unique(np.concatenate([fit.columns for fit in self._regressions]))
        matrix, predictions = self._sample.read(X, used), []
        for fit in self._regressions:
            if verbose:
                print(f"Predicting from {len(fit.columns)} columns")
            every = np.array_equal(fit.columns, used)
            own = matrix if every else matrix.take(columns=np.searchsorted(used, fit.columns))
            predictions.append(fit.predict(own))
        frame = pd.DataFrame(np.column_stack(predictions), matrix.index, self._model_names.copy())
        frame.attrs["sd"] = self.sd_resid.tolist()
        return frame

    def to_frame(self) -> pd.DataFrame:
        """A row for each model: numpred, lambda, lambda_var, R2, sd_resid."""
        rows = [
            (fit.size, fit.lambda_, fit.lambda_var, fit.rsquared, fit.sd_resid)
            for fit in self._regressions
        ]
        columns = ["numpred", "lambda", "lambda_var", "R2", "sd_resid"]
        return pd.DataFrame(rows, self._model_names.copy(), columns)

    def summary(self, *, top: int | None = 25) -> Summary:
        """The models, and the `top` largest coefficients (None for all) of the last five."""
        facts = self._sample.facts() | {
            "No. predictors": len(self._sample.names),
            "No. models": len(self._regressions),
        }
        strength = self.std_coefficients.iloc[-5:].abs().max().to_numpy(copy=True)
        strength[0] = np.inf
        order = np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)]
        coefficients, notes = leading_rows(
            self.coefficients.iloc[-5:, order].T, top, "coefficients", "the coefficients field"
        )
        if len(self._regressions) > 5:
            notes.append("Coefficients are shown for the last five models.")
        tables = [
            Table.of_frame(self.to_frame(), {"sd_resid": ".5g"}),
            Table.of_frame(coefficients, dict.fromkeys(coefficients, ".5g"), "Coefficients"),
        ]
        return Summary("Shrinkage Linear Models", facts, tables, notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The path of the standardised coefficients over the models; bars if there is only one."""
        slopes = self.std_coefficients.iloc[:, 1:]
        if len(slopes) > 1:
            return plot_path(slopes, self.numpred.to_numpy(), ax)
        values = slopes.iloc[0, self._regressions[0].columns].sort_values(key=abs, ascending=False)
        return ranked_bars(values, ax, 25, "Standardised coefficient")

    def _wide(self, rows: list[Data]) -> pd.DataFrame:
        names = self._sample.names.astype(object).insert(0, INTERCEPT)
        table = np.zeros((len(rows), len(names)))
        for row, values, fit in zip(table, rows, self._regressions, strict=True):
            row[np.append(0, fit.columns + 1)] = values
        return pd.DataFrame(table, self._model_names.copy(), names.infer_objects())

    def _headline(self) -> str:
        count = len(self._regressions)
        return f"{count} model{'s' * (count > 1)} of up to {self.numpred.max()} columns"
