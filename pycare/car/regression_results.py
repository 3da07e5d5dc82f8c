"""Labelled shrinkage regressions: the refit of a selection, and the models of R's slm."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pycare.car.fit import Refit, Regressions, columns_used, predictions
from pycare.car.regression import Regression
from pycare.core.options import INTERCEPT
from pycare.core.types import Data, FloatArray, IntArray
from pycare.design.observations import Observations
from pycare.formula.responses import SURVIVAL_NOTE
from pycare.report.labels import GivenLabels, Labeller
from pycare.report.plots import (
    COLOURS,
    axes_or_new,
    count_axis,
    plain,
    ranked_bars,
)
from pycare.report.results import Results
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Number, Table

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
        return self._by_row(
            self._estimate.fitted.unchecked(), self._estimate.design.unchecked().data
        )

    @property
    def resid(self) -> pd.Series:
        """The response less the fitted values."""
        data, fitted = self._estimate.design.unchecked().data, self._estimate.fitted.unchecked()
        return self._by_row(data.y - fitted, replace(data, offset=None))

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
        new = self._estimate.schema.read(exog, self._regression.columns, covariates)
        return self._by_row(predictions(self._regression, self._estimate.of_covariates, new), new)

    def to_frame(self) -> pd.DataFrame:
        """The coefficients (coef) and the standardised coefficients (std_coef)."""
        schema, parts = self._estimate.schema, [self._regression]
        names = [INTERCEPT, *schema.take(self._regression.columns)]
        if schema.covariates is not None and self._estimate.of_covariates is not None:
            parts.append(self._estimate.of_covariates)
            names += schema.covariates.names.tolist()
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
        facts = self._estimate.schema.facts() | {
            "No. predictors": len(self._regression.columns),
            "Method": "shrinkage" if shrunk else "least squares",
            "Lambda": self.lambda_,
            "Lambda (variances)": self.lambda_var,
            "R-squared": Number(self.rsquared),
            "R-squared (shrunk)": Number(self.rsquared_shrunk),
            "Residual sd": self.sd_resid,
        }
        table, notes = leading_rows(self.to_frame(), top, "coefficients")
        notes += self._estimate.schema.own_notes + self._estimate.schema.notes_on_covariates
        if self._estimate.of_covariates is not None:
            notes.append(
                "The covariates come last, unshrunk and unselected. R-squared includes them; the "
                "shrunk R-squared and the predictors' std_coef are those of the residuals."
            )
            if SURVIVAL_NOTE in self._estimate.schema.own_notes:
                notes.append(
                    "The covariates' coefficients only adjust the predictors, and are not their "
                    "effects on the hazard: the response is already free of those."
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

    def _by_row(self, values: FloatArray, rows: Observations) -> pd.Series:
        """With the rows' offset added."""
        values = values + (0 if rows.offset is None else rows.offset)
        return pd.Series(values, rows.x.index, name=self._estimate.schema.endog_name)

    def _headline(self) -> str:
        return f"{len(self._regression.columns)} columns, R² = {self.rsquared:.4f}"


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
        used = columns_used(self._estimate.models)
        new, predicted = self._estimate.schema.read(X, used), []
        for fit in self._estimate.models:
            if verbose:
                print(f"Predicting from {len(fit.columns)} columns")
            predicted.append(
                fit.predict(new.columns(pd.Index(used).get_indexer(pd.Index(fit.columns))).x)
            )
        frame = pd.DataFrame(np.column_stack(predicted), new.x.index, self._estimate.names.copy())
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
        facts = self._estimate.schema.facts() | {
            "No. predictors": len(self._estimate.schema.names),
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
        names = self._estimate.schema.names.astype(object).insert(0, INTERCEPT)
        table = np.zeros((len(rows), len(names)))
        for row, values, fit in zip(table, rows, self._estimate.models, strict=True):
            row[np.append(0, fit.columns + 1)] = values
        return pd.DataFrame(table, self._estimate.names.copy(), names.infer_objects())

    def _headline(self) -> str:
        count = len(self._estimate.models)
        return f"{count} model{'s' * (count > 1)} of up to {self.numpred.max()} columns"


def plot_path(slopes: pd.DataFrame, sizes: IntArray, ax: "Axes | None", label: Labeller) -> "Axes":
    """A line for each column that some model uses; the largest are coloured and named."""
    ax = axes_or_new(ax)
    by_size = len(np.unique(sizes)) == len(sizes)
    rows = np.argsort(sizes) if by_size else np.arange(len(sizes))
    x, values = sizes[rows] if by_size else rows, slopes.to_numpy()[rows]
    strength = np.abs(values).max(axis=0)
    order = np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)]
    named, rest = order[: len(COLOURS) - 1], order[len(COLOURS) - 1 :]

    ax.axhline(0, color="0.5", linewidth=0.6)
    lines = [
        ax.plot(x, values[:, j], ".-", color=c)[0] for j, c in zip(named, COLOURS, strict=False)
    ]
    labels = [plain(label(name)) for name in slopes.columns[named]]
    if len(rest):
        # One line with gaps, since thousands of lines would take minutes to draw.
        gapped = np.vstack([values[:, rest], np.full(len(rest), np.nan)]).T.ravel()
        lines += ax.plot(np.tile(np.append(x, np.nan), len(rest)), gapped, "0.8", lw=0.8, zorder=1)
        labels.append(f"{len(rest):,} more")
    ax.legend(lines, labels, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    ax.set_ylabel("Standardised coefficient")
    if by_size:
        ax.set_xlabel("Number of predictors")
        count_axis(ax, sizes)
    else:
        ax.set_xticks(x, [plain(name) for name in slopes.index], rotation=45, ha="right")
    return ax
