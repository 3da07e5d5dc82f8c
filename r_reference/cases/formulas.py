"""Responses and columns against R's model.frame and model.matrix.

A record holds each model's size and two weighted sums of every column, which keeps it small.
The live tests compare further formulas entry by entry.
"""

import json

import numpy as np

from pycare import InputError
from pycare.core.types import FloatArray
from pycare.design.formula import design_from_formula
from r_reference.formulas import FEW_COLUMNS, MODEL_IN_R, data_for, write_formulas
from r_reference.harness import Case, Inputs

_SUMS = """function(text) {
  m <- tryCatch(model(text, if (grepl("~ [(]?[.]", text)) d[few] else d), error = function(e) NULL)
  if (is.null(m)) return(NA)
  rows <- seq_len(nrow(m))
  c(dim(m), rbind(cos(rows), 2 + sin(rows^2)) %*% m / rep(sqrt(1 + colSums(m^2)), each = 2))
}"""


def _sums(formula: str, inputs: Inputs) -> FloatArray:
    try:
        design = design_from_formula(formula, data_for(formula, inputs.d), missing="drop")
    except InputError:
        return np.array([np.nan])
    model = np.column_stack([design.data.y, design.data.x.to_numpy()])
    rows = np.arange(1, len(model) + 1)
    sums = np.array([np.cos(rows), 2 + np.sin(rows**2)]) @ model
    return np.append(model.shape, (sums / np.sqrt(1 + (model**2).sum(axis=0))).ravel(order="F"))


def _case(name: str, formulas: list[str]) -> Case:
    def strings(texts: list[str]) -> str:
        return f"c({json.dumps(texts, ensure_ascii=False)[1:-1]})"

    return Case(
        f"formula-{name}",
        "awkward",
        f"model <- {MODEL_IN_R}\nfew <- {strings(FEW_COLUMNS)}\n"
        f"setNames(lapply({strings(formulas)}, {_SUMS}), paste0('f', seq_len({len(formulas)})))",
        lambda i: {f"f{number}": _sums(text, i) for number, text in enumerate(formulas, 1)},
    )


_CORNERS = [
    "y ~ a + I(gappy %in% NA) + I(ifelse(a > 2, b, NA))",
    "y ~ -a + b + g",
    "y ~ g:flag",
    "y ~ g:a + g:b + a:b:g",
    "y ~ a:o + g:o:a",
    "y ~ (a + b + g + flag)^9",
    "y ~ a + gappy - gappy",
    "y ~ a > 5",
    "y ~ !flag",
    "y ~ count %% 7",
    "y ~ I(NA^0 * a) + I(flag & NA | a > 3)",
    "y ~ ordered(count %/% 3)",
    "y ~ factor(round(a / 10 + 0.1, 1) * 3)",
    "y ~ round(a * 10, -1) + round(b / 10, 2)",
    "y ~ factor(ifelse(flag, ifelse(a > 5, '<5', '5-10'), ifelse(a > 5, '>10', 'None')))",
    "y ~ as.numeric(ifelse(a > 3, '1.5', ifelse(a > 2, 'x', '2')))",
    "y ~ cut(k, 0:3, include.lowest = TRUE, right = FALSE)",
    "y ~ ns(a, 4, intercept = TRUE) + bs(b, 5, intercept = TRUE, Boundary.knots = c(2, 8))",
    "y ~ poly(a + 1e4, 4) + poly(b, 1)",
    "`2020` ~ log(log) + `it's`:µg + lambda",
    "y + offset(a) ~ b + offset(a) + offset(log(b))",
]

_LOGICALS = [
    "y ~ as.logical(k) + as.logical(gappy > 3):a + as.logical(flag)",
    "y ~ as.logical(ifelse(a > 5, 'true', ifelse(b > 5, 'F', ifelse(flag, 'T', 'yes'))))",
    "y ~ as.logical(factor(ifelse(a > 5, 'True', ifelse(b > 5, 'FALSE', '1'))))",
]

CASES = [
    _case("corners", _CORNERS),
    _case("as-logical", _LOGICALS),
    *(_case(f"generated-{seed}", write_formulas(50, seed)) for seed in range(1, 9)),
]
