"""The rules that decide how many of the ranked columns to keep."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

import numpy as np

from pycare.car.scores import Scores
from pycare.core.errors import InputError, listing
from pycare.core.options import check_choice, check_count, check_fraction
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.fdr.criticism import criticism_threshold
from pycare.fdr.mixture import adjusted_pvalues

RuleName = Literal[
    "bh", "by", "pvalue", "qvalue", "lfdr", "fndr", "hc", "aic", "cp", "bic", "ric", "top"
]
RULES: tuple[str, ...] = get_args(RuleName)
DEFAULT_ALPHA = {"bh": 0.05, "by": 0.05, "pvalue": 0.05, "qvalue": 0.05, "lfdr": 0.2, "fndr": 0.8}
_CRITERIA = ("aic", "cp", "bic", "ric")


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
        return cls(name, level, k)

    def within(self, p: int) -> "Rule":
        """The same rule, asking for no more than p columns."""
        return self if self.k is None else replace(self, k=min(check_count("k", self.k, 0), p))

    def __str__(self) -> str:
        if self.alpha is not None:
            return f"{self.name}, alpha = {self.alpha:g}"
        return self.name if self.k is None else f"top {self.k}"


class Cut(NamedTuple):
    kept: IntArray  # most important first
    statistic: str
    values: FloatArray  # of that statistic, for every column
    threshold: float
    doubts: tuple[str, ...] = ()


def cut(scores: Scores, rule: Rule) -> Cut:
    def ranked(keep: BoolArray) -> IntArray:
        return scores.order[keep[scores.order]]

    if rule.name == "top":
        kept = scores.order[: check_count("k", rule.k, 0, len(scores.order))]
        importance = scores.values**2
        return Cut(kept, "importance", importance, float(importance[kept].min(initial=np.inf)))
    if rule.name in _CRITERIA:
        threshold, importance = _penalised_threshold(scores, rule.name), scores.values**2
        return Cut(ranked(importance > threshold), "importance", importance, threshold)
    if rule.name in ("qvalue", "lfdr", "fndr") and rule.alpha is not None:
        rates = scores.rates
        if rule.name == "qvalue":
            kept = ranked(rates.qvalues <= rule.alpha)
            return Cut(kept, "qvalue", rates.qvalues, rule.alpha, rates.doubts)
        return Cut(ranked(rates.local < rule.alpha), "lfdr", rates.local, rule.alpha, rates.doubts)

    p = scores.pvalues
    if scores.n < 3:
        raise InputError(f"too few rows: rule {rule.name!r} needs at least 3, not {scores.n}")
    if rule.alpha is None:
        threshold = criticism_threshold(p[scores.varies], 0.1) if scores.varies.any() else 0.0
    elif rule.name == "pvalue":
        threshold = rule.alpha
    else:
        kept = ranked(adjusted_pvalues(p, rule.name) <= rule.alpha)
        return Cut(kept, "pvalue", p, _step_up_threshold(scores, rule.name, rule.alpha, len(kept)))
    return Cut(ranked(p <= threshold), "pvalue", p, threshold)


def _step_up_threshold(scores: Scores, method: str, alpha: float, n_kept: int) -> float:
    """The critical p-value at the last rejection, or the first that was not met."""
    tests = max(int(scores.varies.sum()), 1)
    dependence = np.sum(1 / np.arange(1, tests + 1)) if method == "by" else 1
    return float(alpha * max(n_kept, 1) / tests / dependence)


def _penalised_threshold(scores: Scores, criterion: str) -> float:
    n, p = scores.n, int(np.count_nonzero(scores.varies))
    others = listing([rule for rule in RULES if rule not in _CRITERIA])
    if p >= n - 1:
        raise InputError(
            f"rule {criterion!r} needs a residual variance, which {p} columns and {n} rows do not "
            f"leave: use one of {others}"
        )
    if scores.rsquared > 1:
        raise InputError(
            f"rule {criterion!r} needs an R², but these diagonal scores sum to more than 1: "
            f"use one of {others}"
        )
    penalty = {"aic": 2, "cp": 2, "bic": np.log(n), "ric": 2 * np.log(max(p, 1))}[criterion]
    # In an exact fit, a score that is only rounding must not pass a threshold of 0.
    return max(float(penalty * (1 - scores.rsquared) / n), 1e-26)
