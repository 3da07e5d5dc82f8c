"""The relative-importance model."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any, Literal, Self

from pycare.core.options import check_choice, check_fraction
from pycare.core.types import Data, Missing
from pycare.design.data import design_from_data
from pycare.design.formula import design_from_formula
from pycare.design.responses import ResponseForm
from pycare.importance.families import FAMILIES, FamilyName
from pycare.importance.fit import ImportanceEstimate, Problem, Sampled
from pycare.importance.fitted import measure_of_fit
from pycare.importance.function import UserValue
from pycare.importance.glm import measure_of_family
from pycare.importance.least_squares import LeastSquares
from pycare.importance.measure import Measure, MeasureName
from pycare.importance.metrics import Metric
from pycare.importance.players import Groups, Labels
from pycare.importance.results import RelativeImportanceResults
from pycare.resampling.streams import Rng, as_stream


class RelativeImportance:
    """Each term's share in the R² of a linear model, or in another model's measure of fit.

    Parameters
    ----------
    endog
        The response; or several, as columns, which are centred but not scaled.
    exog
        The predictors, as for `CAR`. A text or categorical column is a factor, and one term.
    always
        Labels of terms that are in every submodel, and get no share.
    groups
        Terms that enter together and get one share: a dict from name to labels, or a list of
        lists, which are named G1, G2, ...
    family
        ``"gaussian"``, ``"binomial"`` (logit link), or with the log link ``"poisson"``,
        ``"gamma"`` or ``"negative_binomial"``. A binomial response is 0 and 1, two classes, the
        two columns of successes and failures, or proportions with their trials as `weights`.
    weights
        A non-negative weight for each row.
    missing
        ``"drop"`` leaves out incomplete rows.

    Examples
    --------
    >>> import pycare
    >>> swiss = pycare.datasets.load_swiss()
    >>> results = pycare.RelativeImportance.from_formula("Fertility ~ .", swiss).fit()
    >>> results.importance["lmg"].round(3).to_dict()
    {'Agriculture': 0.057, 'Examination': 0.171, 'Education': 0.26, 'Catholic': 0.106, ...}

    References
    ----------
    Lindeman, R. H., Merenda, P. F. and Gold, R. Z. (1980). Introduction to Bivariate and
    Multivariate Analysis. Scott, Foresman.

    Grömping, U. (2006). Relative importance for linear regression in R: the package relaimpo.
    Journal of Statistical Software 17(1).
    """

    def __init__(
        self,
        endog: Data,
        exog: Data,
        *,
        always: Labels | None = None,
        groups: Groups | None = None,
        family: FamilyName = "gaussian",
        weights: Data = None,
        missing: Missing = "raise",
    ) -> None:
        design = design_from_data(
            endog,
            exog,
            weights=weights,
            missing=missing,
            factors="any",
            response=_response_form(family),
        )
        self._problem = Problem.of(measure_of_family(design, FAMILIES[family]), always, groups)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        always: Labels | None = None,
        groups: Groups | None = None,
        family: FamilyName = "gaussian",
        weights: Data = None,
        missing: Missing = "raise",
    ) -> Self:
        """A linear, generalised linear or mixed model from a formula.

        Parameters
        ----------
        formula
            In R's grammar, with ``cbind(y1, y2)`` for several responses, and lme4's
            ``(1 | site/plot) + (1 | year)`` for nested and crossed random intercepts. Those are in
            every submodel; beyond the Gaussian family they need the extra ``mixed``. A formula can
            run Python, so it must be trusted.
        data
            A frame that holds its variables.
        always, groups, family, weights, missing
            As for `RelativeImportance`.

        Returns
        -------
        RelativeImportance
            The model, ready to `fit`.
        """
        measure = _measure_of_formula(formula, data, family, weights, missing)
        return cls._of(Problem.of(measure, always, groups))

    @classmethod
    def from_imputations(
        cls,
        frames: Iterable[Data],
        formula: str,
        *,
        always: Labels | None = None,
        groups: Groups | None = None,
        family: FamilyName = "gaussian",
        weights: Data = None,
    ) -> Self:
        """A model of multiply imputed data, whose shares are means over the data sets.

        Parameters
        ----------
        frames
            At least two completed data frames, with the same rows and columns.
        formula, always, groups, family, weights
            As for `from_formula`.

        Returns
        -------
        RelativeImportance
            The model, ready to `fit`. The bootstrap of its results gives Rubin's limits.
        """
        measure_of = partial(_measure_of_formula, formula, family=family, weights=weights)
        return cls._of(Problem.of_imputations(frames, measure_of, always, groups))

    @classmethod
    def from_results(
        cls, results: Any, *, always: Labels | None = None, groups: Groups | None = None
    ) -> Self:
        """The model of a fit, with its terms, weights and offset.

        Parameters
        ----------
        results
            A fit of statsmodels' OLS, WLS, GLS with a diagonal `sigma`, GLM, Logit, Probit,
            Poisson, NegativeBinomial or MixedLM with a random intercept, or of R's ``lm`` or
            ``glm`` through `from_r`. A constrained, regularised or unconverged fit is refused, but
            a mixed model that stopped short is fitted again, with a warning.
        always, groups
            As for `RelativeImportance`.

        Returns
        -------
        RelativeImportance
            The model, ready to `fit`.
        """
        return cls._of(Problem.of(measure_of_fit(results), always, groups))

    @classmethod
    def from_function(
        cls,
        value: Callable[[tuple[Any, ...]], float],
        terms: Iterable[Hashable],
        *,
        always: Labels | None = None,
        groups: Groups | None = None,
    ) -> Self:
        """A model of any kind, from a function that measures the fit of some of its terms.

        Parameters
        ----------
        value
            Takes a tuple of terms, in the order of `terms`, and returns a finite number; larger is
            better. It is called once for each subset that is needed, the empty one included.
        terms
            Their labels. No interactions are read from them.
        always, groups
            As for `RelativeImportance`.

        Returns
        -------
        RelativeImportance
            The model, ready to `fit`. Its results have no bootstrap.

        Examples
        --------
        >>> import pycare
        >>> reach = {"radio": {1, 2, 3}, "press": {3, 4}}
        >>> def audience(terms):
        ...     return len(set().union(*(reach[term] for term in terms)))
        >>> model = pycare.RelativeImportance.from_function(audience, ["radio", "press"])
        >>> model.fit().importance["lmg"].to_dict()
        {'radio': 2.5, 'press': 1.5}
        """
        return cls._of(Problem.of(UserValue.of(value, terms), always, groups))

    @classmethod
    def from_cov(
        cls,
        cov: Data,
        response: Hashable | None = None,
        *,
        always: Labels | None = None,
        groups: Groups | None = None,
    ) -> Self:
        """A model from a covariance or correlation matrix.

        Parameters
        ----------
        cov
            The matrix of the response and the predictors.
        response
            The label or position of the response; by default it is first.
        always, groups
            As for `RelativeImportance`.

        Returns
        -------
        RelativeImportance
            The model, ready to `fit`.
        """
        return cls._of(Problem.of(LeastSquares.of_covariance(cov, response), always, groups))

    def fit(
        self,
        metrics: Metric | Iterable[Metric] = "lmg",
        *,
        normalize: bool = False,
        method: Literal["exact", "sampled"] = "exact",
        tolerance: float = 1e-3,
        rng: Rng = None,
        measure: MeasureName | None = None,
        hierarchy: bool = True,
    ) -> RelativeImportanceResults[ImportanceEstimate]:
        """Compute the shares.

        Parameters
        ----------
        metrics
            One or several of lmg, pmvd, last, first, betasq, pratt, genizi and car. Any measure but
            the R² of one response has only lmg, last and first.
        normalize
            Scale each metric to sum to 1, as R's ``rela``. A negative sum is refused.
        method
            ``"exact"`` lmg takes up to 30 terms, or 20 of a GLM, a mixed model or a function.
            ``"sampled"`` averages over random orderings.
        tolerance, rng
            For ``"sampled"``: the 95% bound to reach on the Euclidean norm of the error in the
            unnormalised shares, and the seed.
        measure
            What is shared out; by default the first that the model has. Least squares has ``"r2"``
            and ``"adjusted"``. A GLM has ``"mcfadden"``, ``"cox_snell"``, ``"nagelkerke"``,
            ``"estrella"`` and ``"deviance"``, or only the last if its dispersion is free. A mixed
            model has Nakagawa's ``"marginal"`` and ``"conditional"``, and so have least squares,
            the logit and counts with the log link. A suffix, as in ``"marginal_delta"``, chooses
            their residual variance: theoretical or delta for the logit, and delta, lognormal or
            trigamma for counts.
        hierarchy
            Whether an interaction enters only after its main effects, as in relaimpo. If not, its
            columns are a term like any other, and the shares depend on the origin of its variables
            and on their reference levels. For numeric variables, that is the rule of glmm.hp and
            domir.

        Returns
        -------
        RelativeImportanceResults
            The shares, terms x metrics, with their ranks and their bootstrap.
        """
        check_choice("method", method, ("exact", "sampled"))
        sampled = None
        if method == "sampled":
            seed = int(as_stream(rng).integers(2**31, size=1)[0])
            sampled = Sampled(seed, check_fraction("tolerance", tolerance, closed=False))
        problem = self._problem if measure is None else self._problem.with_measure(measure)
        problem = problem if hierarchy else problem.without_hierarchy()
        return RelativeImportanceResults(problem.solve(metrics, normalize, sampled))

    @classmethod
    def _of(cls, problem: Problem) -> Self:
        self = cls.__new__(cls)
        self._problem = problem
        return self

    def __repr__(self) -> str:
        schema, players = self._problem.measures[0].schema, self._problem.players
        return f"<RelativeImportance of {schema.endog_name}: {len(players)} terms>"


def _measure_of_formula(
    formula: str, data: Data, family: str, weights: Data, missing: Missing = "raise"
) -> Measure:
    design = design_from_formula(
        formula, data, weights=weights, missing=missing, response=_response_form(family), mixed=True
    )
    return measure_of_family(design, FAMILIES[family])


def _response_form(family: str) -> ResponseForm:
    check_choice("family", family, FAMILIES)
    return "joint" if family == "gaussian" else "generalised"
