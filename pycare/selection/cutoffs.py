"""A ranking of columns, and the rules that decide how many of them to keep."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, get_args

import numpy as np

from pycare.blocks.held import Held, Record
from pycare.core.errors import FdrWarning, InputError, listing, warn
from pycare.core.options import check_choice, check_count, check_fraction, setting
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.fdr.fit import Rates
from pycare.fdr.mixture import adjusted_pvalues, criticism_threshold, discoveries

RuleName = Literal[
    "bh", "by", "pvalue", "qvalue", "lfdr", "fndr", "hc", "aic", "cp", "bic", "ric", "top", "cv"
]
RULES: tuple[str, ...] = get_args(RuleName)
DEFAULT_ALPHA = {"bh": 0.05, "by": 0.05, "pvalue": 0.05, "qvalue": 0.05, "lfdr": 0.2, "fndr": 0.8}
CRITERIA = ("aic", "cp", "bic", "ric")
_MANY_MARGINAL = 100


class Ranking(Record, ABC):
    method: ClassVar[str]  # for titles
    importance_label: ClassVar[str]  # for axes
    # These rules often find something in pure noise, and so wait until "bh" finds a column.
    lenient_rules: ClassVar[tuple[str, ...]]

    varies: BoolArray  # a constant column is no test
    fitted: Held[Any]  # what the p-values need of the data

    @property
    @abstractmethod
    def importance(self) -> FloatArray: ...

    @property
    @abstractmethod
    def order(self) -> IntArray:
        """Positions from the most important down; ties in column order, constant columns last."""

    @property
    @abstractmethod
    def pvalues(self) -> FloatArray:
        """From the method's own null; NaN for a constant column."""

    @property
    @abstractmethod
    def rates(self) -> Rates:
        """From a null that is fitted to the scores."""

    def warnings(self, kept: IntArray) -> tuple[str, ...]:
        """Why the p-values of these columns should not be trusted, if there is a reason."""
        return ()

    @cached_property
    def discovered(self) -> IntArray:
        """The columns that the default rule keeps."""
        return discoveries(self.pvalues)

    @cached_property
    def notes_on_shared_signal(self) -> tuple[str, ...]:
        """For a summary, if the columns discover ten times as much when each is tested alone."""
        found = len(self.discovered)
        many = max(10 * found, _MANY_MARGINAL)
        if len(self.varies) < many or (alone := self._count_found_alone(many)) < many:
            return ()
        return (
            f"At a false discovery rate of 0.05 these scores find {found:,} columns, and tests of "
            f"each column alone find {alone:,}. Many columns that move together share one signal, "
            "so each of them has a small score. To list all that are related to the response, use "
            f"{setting('diagonal', True, 'fit({})')}.",
        )

    @abstractmethod
    def _count_found_alone(self, least: int) -> int:
        """How many columns diagonal scores discover. A count below `least` need not be exact."""

    def _lazy_fields(self) -> Iterable[str]:
        return ["pvalues", "notes_on_shared_signal"]

    @abstractmethod
    def penalised_threshold(self, criterion: str) -> float:
        """The importance that a column needs to pay the criterion's penalty."""


@dataclass(frozen=True)
class Rule:
    name: RuleName
    alpha: float | None
    k: int | None

    @classmethod
    def of(cls, name: RuleName, alpha: float | None = None, k: int | None = None) -> "Rule":
        check_choice("rule", name, RULES)
        if alpha is not None and name not in DEFAULT_ALPHA:
            raise InputError(f"rule {name!r} takes no alpha; {listing(DEFAULT_ALPHA)} do")
        if (k is None) == (name == "top"):
            raise InputError("rule 'top' needs k" if k is None else "k is only for rule 'top'")
        level = DEFAULT_ALPHA.get(name) if alpha is None else check_fraction("alpha", alpha)
        return cls(name, level, None if k is None else check_count("k", k, 0))

    @classmethod
    def of_prescreen(cls, prescreen: RuleName | int | None, p: int) -> "Rule | None":
        """A prescreen is given as a rule's name, or as how many of the p columns to keep."""
        if prescreen is None:
            return None
        if isinstance(prescreen, str):
            if prescreen == "cv":
                raise InputError("rule 'cv' is no prescreen: pass a number of columns")
            return cls.of(prescreen)
        return cls.of("top", k=check_count("prescreen", prescreen)).within(p)

    def within(self, p: int) -> "Rule":
        """The same rule, asking for no more than p columns."""
        return self if self.k is None else replace(self, k=min(self.k, p))

    def __str__(self) -> str:
        if self.alpha is not None:
            return f"{self.name}, alpha = {self.alpha:g}"
        return f"top {self.k}" if self.name == "top" else self.name


class Cut(NamedTuple):
    kept: IntArray  # most important first
    statistic: str
    values: FloatArray  # of that statistic, for every column
    threshold: float
    warnings: tuple[str, ...] = ()
    withheld: int = 0  # the columns that a lenient rule would have kept of what may be noise


def cut_and_warn(scores: Ranking, rule: Rule) -> Cut:
    """The cut, with a warning for every reason to distrust the tests behind it."""
    outcome = cut(scores, rule)
    if outcome.statistic != "importance":
        outcome = outcome._replace(warnings=outcome.warnings + scores.warnings(outcome.kept))
    for warning in outcome.warnings:
        warn(warning, FdrWarning)
    return outcome


def cut(scores: Ranking, rule: Rule) -> Cut:
    outcome = _by_rule(scores, rule)
    # Whether "bh" finds anything is Simes's test of all columns at once.
    level = rule.alpha if rule.name == "qvalue" and rule.alpha else DEFAULT_ALPHA["bh"]
    if rule.name in scores.lenient_rules and not len(discoveries(scores.pvalues, level)):
        return outcome._replace(kept=outcome.kept[:0], withheld=len(outcome.kept))
    return outcome


def _by_rule(scores: Ranking, rule: Rule) -> Cut:
    def ranked(keep: BoolArray) -> IntArray:
        return scores.order[keep[scores.order]]

    if rule.name in ("top", "cv"):  # cross-validation has set k
        kept = scores.order[: check_count("k", rule.k, 0, len(scores.order))]
        least = float(scores.importance[kept].min(initial=np.inf))
        return Cut(kept, "importance", scores.importance, least)
    if rule.name in CRITERIA:
        threshold = scores.penalised_threshold(rule.name)
        kept = ranked(scores.importance > threshold)
        return Cut(kept, "importance", scores.importance, threshold)
    if rule.name in ("qvalue", "lfdr", "fndr") and rule.alpha is not None:
        rates = scores.rates
        if rule.name == "qvalue":
            kept = ranked(rates.qvalues <= rule.alpha)
            return Cut(kept, "qvalue", rates.qvalues, rule.alpha, rates.warnings)
        return Cut(
            ranked(rates.local < rule.alpha), "lfdr", rates.local, rule.alpha, rates.warnings
        )

    p = scores.pvalues
    if np.isnan(p[scores.varies]).any():
        raise InputError(f"too few rows: they leave rule {rule.name!r} no p-values")
    if rule.alpha is None:
        threshold = criticism_threshold(p[scores.varies], 0.1) if scores.varies.any() else 0.0
    elif rule.name == "pvalue":
        threshold = rule.alpha
    else:
        kept = ranked(adjusted_pvalues(p, "by" if rule.name == "by" else "bh") <= rule.alpha)
        return Cut(kept, "pvalue", p, _step_up_threshold(scores, rule.name, rule.alpha, len(kept)))
    return Cut(ranked(p <= threshold), "pvalue", p, threshold)


def _step_up_threshold(scores: Ranking, method: str, alpha: float, n_kept: int) -> float:
    """The critical p-value at the last rejection, or the first that was not met."""
    tests = max(int(scores.varies.sum()), 1)
    dependence = np.sum(1 / np.arange(1, tests + 1)) if method == "by" else 1
    return float(alpha * max(n_kept, 1) / tests / dependence)
