"""The fit of a network: its checks, its warnings, its null and the rates of its edges."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from pycare.blocks.held import Held
from pycare.core.errors import FdrWarning, InputError, ShrinkageWarning, warn
from pycare.core.limits import check_memory
from pycare.core.options import check_choice, option, setting
from pycare.core.types import EPS, IntArray
from pycare.design.design import Design
from pycare.design.schema import Schema
from pycare.fdr.fit import MIN_RELIABLE, fit_null
from pycare.fdr.mixture import fallback_rates, mixture_rates
from pycare.fdr.nulls import CorrelationNull, ScaledNull
from pycare.network.pairs import MOST_EXACT, Census, Pairs
from pycare.report.results import Estimate
from pycare.selection.cutoffs import Rule
from pycare.shrinkage.diagnostics import column_warnings, warn_once_each
from pycare.shrinkage.intensities import correlation_intensity
from pycare.shrinkage.passes import moments_of
from pycare.shrinkage.whitener import Whitener

EdgeRule = Literal["qvalue", "lfdr", "top"]
_EDGES_KEPT = 100_000  # a longer list takes another pass over the pairs
_HEAVY_TAILS = 2  # in the columns' mean excess kurtosis


class TestedEdges(NamedTuple):
    """The strongest edges, with their columns' positions among those that vary."""

    table: pd.DataFrame
    others: pd.DataFrame  # the rates of the bins of all other pairs, with their counts


@dataclass(frozen=True, eq=False)
class NetworkEstimate(Estimate):
    given_lambda: float | None
    lambda_: float
    standardize: bool
    columns: IntArray  # those that vary
    dof: int
    null: ScaledNull | None  # None if λ is 1, which leaves no edges
    eta0: float | None  # only in R's recipe
    pairs: Held[Pairs]
    tested: TestedEdges
    warnings: tuple[str, ...]

    @property
    def n_pairs(self) -> int:
        return len(self.columns) * (len(self.columns) - 1) // 2

    def edges(self, name: EdgeRule, alpha: float | None, k: int | None) -> pd.DataFrame:
        check_choice("rule", name, get_args(EdgeRule))
        rule, tested = Rule.of(name, alpha, k).within(self.n_pairs), self.tested
        while self.null is not None and (wanted := _count(tested, rule)) > len(tested.table):
            check_memory(30 * wanted, f"a table of {wanted:,} edges", "ask for fewer")
            # A bin takes the rates of its weakest end, so a few more may pass on their own.
            pairs = self.pairs.get()
            tested = _tested(pairs, Census.of(pairs, wanted + wanted // 50), self.null, self.eta0)
        table = tested.table[: rule.k] if rule.alpha is None else _passing(tested.table, rule)
        names = self.schema.take(self.columns)
        return table.assign(source=names[table["source"]], target=names[table["target"]])


def _passing(rates: pd.DataFrame, rule: Rule) -> pd.DataFrame:
    passes = rates["qvalue"] <= rule.alpha if rule.name == "qvalue" else rates["lfdr"] < rule.alpha
    return rates[passes]


def _count(tested: TestedEdges, rule: Rule) -> int:
    if rule.k is not None:
        return rule.k
    return len(_passing(tested.table, rule)) + int(_passing(tested.others, rule)["count"].sum())


def fit_network(design: Design, given: float | None, standardize: bool) -> NetworkEstimate:
    design.data.check_options("a network", used=("covariates",))
    moments = moments_of(design.data)
    warn_once_each(column_warnings(moments, moments.n_varying))
    held, columns = Held(design, (moments.fingerprint,)), np.flatnonzero(moments.scaling.varies)
    if len(columns) < 2:
        raise InputError(f"a network needs two columns that vary, and there are {len(columns)}")
    if len(columns) < len(design.names):
        moments = moments_of(design.data.columns(columns))
    whitener = Whitener(moments, correlation_intensity(moments) if given is None else given)
    _check_regular(whitener)

    pairs = Pairs.of(whitener, standardize=standardize)
    if whitener.lambda_ == 1:
        null, eta0, tested = None, None, _no_edges()
    else:
        census = Census.of(pairs, len(pairs) if len(pairs) <= MOST_EXACT else _EDGES_KEPT)
        null, eta0 = _null_of(census, whitener, standardize)
        tested = _tested(pairs, census, null, eta0)
    warnings = _warnings(design.schema, whitener, len(pairs), eta0)
    for warning in warnings:
        warn(warning, ShrinkageWarning if null is None else FdrWarning)
    settings = given, whitener.lambda_, standardize, columns, whitener.dof
    return NetworkEstimate(
        design.schema, held, *settings, null, eta0, Held(pairs), tested, warnings
    )


def _check_regular(whitener: Whitener) -> None:
    p = whitener.moments.n_varying
    if whitener.lambda_ == 0 and (p > whitener.dof or whitener.rank < p):
        raise InputError(
            f"without shrinkage, partial correlations need columns of full rank, but these {p} "
            f"have rank {min(whitener.rank, whitener.dof)}: leave {option('lambda_')} to be "
            "estimated",
            argument="lambda_",
        )


def _null_of(
    census: Census, whitener: Whitener, standardize: bool
) -> tuple[ScaledNull, float | None]:
    if standardize and whitener.lambda_ == 0:
        return CorrelationNull(whitener.dof - whitener.moments.n_varying + 2), None
    try:
        fit = fit_null(census.sample(), "normal" if standardize else "correlation", "fndr", 0.75)
    except InputError as error:
        raise InputError(
            f"no null can be fitted to the pairs of {whitener.moments.n_varying} columns, since "
            f"they are too few or too many are tied: {setting('lambda_', 0)} gives exact tests"
        ) from error
    assert isinstance(fit.null, ScaledNull)
    return fit.null, None if standardize else fit.eta0


def _tested(pairs: Pairs, census: Census, null: ScaledNull, eta0: float | None) -> TestedEdges:
    (statistics, counts), (source, target, statistic) = census.statistics, census.edges
    pvalues, n = null.pvalues(statistics), len(statistic)
    if eta0 is None:
        qvalues, local = fallback_rates(pvalues, counts)
    else:
        qvalues, local = mixture_rates(np.maximum(pvalues, EPS), eta0, EPS, counts=counts)
    rates = pd.DataFrame({"pvalue": pvalues, "qvalue": qvalues, "lfdr": local})
    pcor = np.clip(statistic * pairs.to_pcor[source] * pairs.to_pcor[target], -1, 1)
    table = pd.DataFrame({"source": source, "target": target, "pcor": pcor}).join(rates[:n])
    return TestedEdges(table, rates[n:].assign(count=census.counts))


def _no_edges() -> TestedEdges:
    figures = pd.DataFrame(columns=["pcor", "pvalue", "qvalue", "lfdr"], dtype=float)
    return TestedEdges(pd.DataFrame(columns=["source", "target"], dtype=int).join(figures), figures)


def _warnings(
    schema: Schema, whitener: Whitener, n_pairs: int, eta0: float | None
) -> tuple[str, ...]:
    if whitener.lambda_ == 1:
        return ("lambda is 1, as it is estimated for unrelated columns, so there are no edges",)
    found = []
    if eta0 is not None:
        nothing = "; here eta0 is estimated as 1, so it finds nothing" if eta0 == 1 else ""
        found.append(
            "R's recipe fits one null to edges of unequal spread, so on real data many more of its "
            f"edges are false than with the default{nothing}"
        )
    if n_pairs < MIN_RELIABLE and (whitener.lambda_ > 0 or eta0 is not None):
        found.append(
            f"{n_pairs} pairs are too few to fit a null reliably (it takes about {MIN_RELIABLE}): "
            f"{setting('lambda_', 0)} gives exact tests if there are more rows than columns"
        )
    if (kurtosis := whitener.moments.fourth_moments().kurtosis.mean() - 3) > _HEAVY_TAILS:
        found.append(
            f"the columns have heavy tails (mean excess kurtosis {kurtosis:.1f}), so one outlying "
            "row can make a false edge: take logarithms, or normal scores of each column's ranks, "
            "and leave out columns that are nearly always 0"
        )
    if schema.n_filled and whitener.lambda_ == 0:
        found.append(
            "a column with filled gaps is adjusted for only in part, so the tests are not exact"
        )
    return tuple(found)
