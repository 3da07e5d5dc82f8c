"""The columns that a cut-off on CAR scores keeps."""

import pandas as pd

from pycare.car.refit import RefitResults
from pycare.car.refit_estimate import refit
from pycare.car.scores import Scores
from pycare.selection.results import SelectionResults


class Selection(SelectionResults[Scores]):
    """The outcome of `CARResults.select`. It may be empty."""

    def refit(self, *, lambda_var: float | None = 0) -> RefitResults:
        """Regress the response on the kept columns.

        ``lambda_`` is given or estimated as it was for the scores, so empirical scores lead to
        least squares.

        Parameters
        ----------
        lambda_var
            How far the variances shrink towards their median. None estimates it, as R's ``slm``
            does, which makes the predictions depend on the units.

        Returns
        -------
        RefitResults
        """
        sample, scores, kept = self._estimate.sample, self._estimate.scores, self._estimate.cut.kept
        scores.whitener.moments.fingerprint.check(kept)
        return RefitResults(refit(sample, kept, scores.settings.lambda_, lambda_var))

    def to_frame(self) -> pd.DataFrame:
        """A row for each kept column: its score, its importance, and `statistic`."""
        frame = super().to_frame()
        frame.insert(0, "score", self._estimate.scores.values[self._estimate.cut.kept])
        return frame
