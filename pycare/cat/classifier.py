"""Labelled discriminant analyses."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pycare.cat.estimates import Classifier, fit_classifier
from pycare.cat.plots import class_dots
from pycare.cat.scores import ClassScores
from pycare.cat.summary import class_sizes, shrinkage_facts
from pycare.core.labels import INTERCEPT
from pycare.core.types import Data
from pycare.report.labels import GivenLabels
from pycare.report.results import Results
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Table
from pycare.selection.results import SelectionResults

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ClassifierResults(Results[Classifier]):
    """What a refit and R's ``sda`` share; they differ in what `predict` returns."""

    @property
    def regularization(self) -> pd.Series:
        """The intensities lambda, lambda_var and lambda_freqs."""
        model = self._estimate.model
        values = [model.lambda_, model.lambda_var, model.classes.lambda_freqs]
        return pd.Series(values, ["lambda", "lambda_var", "lambda_freqs"], name="regularization")

    @property
    def freqs(self) -> pd.Series:
        """The shrunk frequencies of the classes, which are their prior probabilities."""
        freqs = self._estimate.model.classes.freqs
        return pd.Series(freqs, self._estimate.sample.classes, name="freqs", copy=True)

    @property
    def alpha(self) -> pd.Series:
        """The intercept of each class's discriminant function."""
        return self.to_frame().iloc[0].rename("alpha")

    @property
    def beta(self) -> pd.DataFrame:
        """The slopes, classes x columns. The posterior is the softmax of alpha + beta x."""
        return self.to_frame().iloc[1:].T

    def predict_proba(self, exog: Data) -> pd.DataFrame:
        """The posterior probability of each class for new rows.

        Parameters
        ----------
        exog
            The new rows. Columns are matched by name, and only the model's are read.

        Returns
        -------
        DataFrame
            Rows x classes.
        """
        record = self._estimate
        matrix = record.sample.read(exog, record.columns)
        return pd.DataFrame(record.model.posterior(matrix), matrix.index, record.sample.classes)

    def to_frame(self) -> pd.DataFrame:
        """The intercepts and then the slopes, with a column for each class."""
        sample, model = self._estimate.sample, self._estimate.model
        names = [INTERCEPT, *sample.take(self._estimate.columns)]
        return pd.DataFrame(np.vstack([model.intercepts, model.slopes]), names, sample.classes)

    def summary(
        self, *, top: int | None = 25, labels: GivenLabels = None, digits: int | None = None
    ) -> Summary:
        """The intensities and the discriminant functions.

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
        record = self._estimate
        facts = record.sample.facts() | {"No. predictors": len(record.columns)}
        table, notes = leading_rows(self.to_frame().rename(columns=str), top, "coefficients")
        if len(record.columns):
            facts |= shrinkage_facts(record.shrinkage, record.model)
        else:
            notes.append("With no predictors, every row gets the most frequent class.")
        notes += [
            class_sizes(record.sample, record.model),
            "A row goes to the class whose function is largest. The error on the fitted rows is "
            "optimistic; CAT's cross_validate() gives an honest one.",
        ]
        tables = [Table.of_frame(table, dict.fromkeys(table.columns, ".5g"))]
        summary = Summary("Shrinkage Discriminant Analysis", facts, tables, notes)
        return self._presented(summary, labels, digits)

    def plot(
        self, ax: "Axes | None" = None, *, top: int | None = 25, labels: GivenLabels = None
    ) -> "Axes":
        """The largest slopes, each times its column's standard deviation within the classes.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.
        top
            How many columns to draw; None for all.
        labels
            The text to show for a column or a term, by its name.

        Returns
        -------
        matplotlib.axes.Axes
        """
        slopes = self.beta.T * self._estimate.model.deviations[:, None]
        order = np.argsort(-np.ptp(slopes.to_numpy(), axis=1), kind="stable")
        return class_dots(
            slopes.iloc[order], ax, top, "Standardised coefficient", self._labeller(labels)
        )

    def _most_probable(self, posterior: pd.DataFrame) -> pd.Series:
        labels = posterior.columns[posterior.to_numpy().argmax(axis=1)]
        return pd.Series(labels, posterior.index, name=self._estimate.sample.endog_name)

    def _headline(self) -> str:
        return f"{len(self.freqs)} classes, {len(self._estimate.columns)} columns"


class DiscriminantResults(ClassifierResults):
    """A classifier on the selected columns, from `CATSelection.refit`."""

    def predict(self, exog: Data) -> pd.Series:
        """The most probable class of new rows.

        Parameters
        ----------
        exog
            The new rows. Columns are matched by name, and only the model's are read.

        Returns
        -------
        Series
            A label for each row.
        """
        return self._most_probable(self.predict_proba(exog))


class CATSelection(SelectionResults[ClassScores]):
    """The outcome of `CATResults.select`. It may be empty."""

    def refit(self) -> DiscriminantResults:
        """A discriminant analysis of the kept columns.

        Intensities that were given for the scores hold here too; the others are estimated afresh.

        Returns
        -------
        DiscriminantResults
        """
        sample, scores, kept = self._estimate.sample, self._estimate.scores, self._estimate.cut.kept
        scores.unchanged_data(kept)
        return DiscriminantResults(fit_classifier(sample, kept, scores.shrinkage))
