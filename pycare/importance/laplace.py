"""Binomial and count models on any subset of their columns; with random intercepts, by gpboost."""

import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from pycare.core.dependencies import import_extra
from pycare.core.types import BoolArray, FloatArray, IntArray
from pycare.importance.families import Family
from pycare.importance.newton import GLMRows
from pycare.importance.refitted import Fit, NoFitError

_LIKELIHOODS = {
    "binomial": "binomial_logit",
    "Poisson": "poisson",
    "negative binomial": "negative_binomial",
}
# With gpboost's own tolerance, an R² can be off by 1e-3.
_SEARCH = {"delta_rel_conv": 1e-12, "max_num_restarts_lbfgs": 3, "cold_restart_lbfgs": False}
_STUCK, _RELEASED = 1e-4, 0.01


def plain_fits(family: Family, rows: GLMRows, columns: BoolArray) -> Iterator[Fit]:
    """Without random intercepts. `columns` is subsets x (the constant, and the columns of X)."""
    for own in columns:
        fitted, optimum = rows._replace(x=rows.x[:, own]).optimum(family)
        if np.isnan(optimum.loss):
            raise NoFitError("Newton's method stopped short")
        yield Fit(_padded(optimum.beta, own), 0, fitted.parameter)


def laplace_fits(
    family: Family, rows: GLMRows, groups: IntArray, columns: BoolArray
) -> Iterator[Fit]:
    """By the Laplace approximation to the likelihood.

    gpboost searches the logarithms of the variances, so one that comes near 0 stays there. Hence no
    fit starts from the variances of another subset, and one that ends near 0 gets a second try.
    """
    gpboost = import_extra("gpboost", "mixed")

    def fitted(own: BoolArray, start: dict[str, FloatArray]) -> Any:
        with redirect_stdout(io.StringIO()):  # where it prints its warnings
            model = gpboost.GPModel(
                group_data=groups,
                likelihood=_LIKELIHOODS[family.distribution],
                weights=rows.w if family.distribution == "binomial" else None,
                matrix_inversion_method="cholesky",  # the default is stochastic
                num_parallel_threads=1,
            )
            try:
                model.fit(rows.y, rows.x[:, own], _SEARCH | start, offset=rows.offset)
            except gpboost.basic.GPBoostError as error:
                raise NoFitError(f"gpboost says: {error}") from error
        return model

    for own in columns:
        model = fitted(own, {})
        variances = model.get_cov_pars(format_pandas=False)
        if variances.min() < _STUCK:
            beta, raised = model.get_coef(format_pandas=False), np.maximum(variances, _RELEASED)
            again = fitted(own, {"init_coef": beta, "init_cov_pars": raised})
            model = min(model, again, key=lambda each: each.get_current_neg_log_likelihood())
        if model._get_convergence_status() != 0:  # noqa: SLF001
            raise NoFitError("gpboost stopped short of the optimum")
        has_shape = family.distribution == "negative binomial"
        yield Fit(
            _padded(model.get_coef(format_pandas=False), own),
            model.get_cov_pars(format_pandas=False).sum(),
            1 / model.get_aux_pars(format_pandas=False).item() if has_shape else 0,
        )


def _padded(beta: FloatArray, columns: BoolArray) -> FloatArray:
    padded = np.zeros(len(columns))
    padded[columns] = beta
    return padded
