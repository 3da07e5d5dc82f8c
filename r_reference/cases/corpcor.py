"""corpcor's estimators, with and without weights."""

from itertools import product
from typing import Any

import pycare
from r_reference.harness import Case, Inputs

# The function, its further arguments in R and in Python, and the attributes of its value.
_ESTIMATORS = {
    "estimate_lambda": ("", (), []),
    "estimate_lambda_var": ("", (), []),
    "var_shrink": ("", (), ["lambda_var"]),
    "cor_shrink": ("", (), ["lambda"]),
    "invcor_shrink": ("", (), ["lambda"]),
    "pcor_shrink": ("", (), ["lambda", "spv"]),
    "powcor_shrink": (", -0.5", (-0.5,), ["lambda"]),
    "cov_shrink": ("", (), ["lambda", "lambda_var"]),
    "invcov_shrink": ("", (), ["lambda", "lambda_var"]),
    "crossprod_powcor_shrink": (
        ", cbind(1:4, c(2, 0, -1, 1)), 0.7",
        ([[1, 2], [2, 0], [3, -1], [4, 1]], 0.7),
        [],
    ),
}
# Four columns keep the records small; with three rows they are wide data.
_SAMPLES = {"tall": 80, "wide": 3}


def _case(function: str, shape: str, weighted: bool) -> Case:
    (in_r, arguments, attributes), n = _ESTIMATORS[function], _SAMPLES[shape]

    def ours(i: Inputs) -> dict[str, Any]:
        value = getattr(pycare, function)(
            i.d.iloc[:n, :4], *arguments, w=i.w[:n] if weighted else None
        )
        return {"value": value} | {name: value.attrs[name] for name in attributes}

    weights = f", w = w[1:{n}]" * weighted
    read = "".join(
        f', {name} = attr(value, "{name.replace("_", ".")}", TRUE)' for name in attributes
    )
    call = f"corpcor::{function.replace('_', '.')}(as.matrix(d[1:{n}, 1:4]){in_r}{weights})"
    name = f"{function}-{shape}" + "-weighted" * weighted
    return Case(name, "tall", f"value <- {call}; list(value = value{read})", ours)


CASES = [
    *(_case(*choice) for choice in product(_ESTIMATORS, _SAMPLES, [False, True])),
    Case(
        "cov_shrink-given",
        "square",
        "list(value = corpcor::cov.shrink(d, lambda = 0.25, lambda.var = 0.5))",
        lambda i: {"value": pycare.cov_shrink(i.d, lambda_=0.25, lambda_var=0.5)},
    ),
    Case(
        "cov_shrink-intensities",
        "shrinkage-intensity",
        "list(value = corpcor::cov.shrink(d))",
        lambda i: {"value": pycare.cov_shrink(i.d)},
    ),
]
