"""R code that builds a model's y, X and weights from what the user gave, and not from ours.

Otherwise an input that we have misread would agree with itself.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pycare.blocks.matrix import Matrix
from pycare.core.errors import InputError
from pycare.design.design import Design, Given
from pycare.design.extras import Extras
from pycare.design.formula_coding import FormulaCoding
from pycare.design.sample import Sample
from pycare.formula.functions import FUNCTIONS
from pycare.formula.terms import Formula
from pycare.rbridge.outputs import Output
from pycare.rbridge.values import as_r, as_r_frame

# R's table of terms by variables takes the square of this in memory, and more in time.
_MAX_R_VARIABLES = 10_000
_OPERATORS = "~ ( + - * / ^ %% %/% %in% : < <= > >= == != & | ! list T F pi"

# The formula sees its data, and of R only the functions that a formula may use.
_FROM_FORMULA = """functions <- mget(allowed, environment(), inherits = TRUE)
words <- list2env(functions, parent = emptyenv())
words$bs <- splines::bs
words$ns <- splines::ns
words$`::` <- function(package, name) words[[as.character(substitute(name))]]
formula <- eval(str2lang(paste0("(", text, ")")), words)
model <- terms(formula, data = data[setdiff(names(data), not.in.dot)])
row <- ifelse(complete.cases(seq_len(nrow(data)), Z), seq_len(nrow(data)), NA)
gaps <- list(na.action = if (drop) na.omit else na.pass, drop.unused.levels = TRUE)
frame <- do.call(model.frame, c(list(model, data, weights = w, row = row), gaps))
Z <- Z[frame$`(row)`, , drop = FALSE]
offset <- if (is.null(model.offset(frame))) 0 else as.numeric(model.offset(frame))
y <- drop(matrix(as.numeric(model.response(frame)), nrow(frame))) - offset
w <- model.weights(frame)
X <- model.matrix(model, frame)
term <- attr(X, "assign")
bare <- c(TRUE, vapply(labels(model), function(label) is.name(str2lang(label)), NA))
intercept <- bare[term + 1] & colSums(X != 1) == 0
X <- unname(X[, !intercept, drop = FALSE])
term <- term[!intercept]
built <- list(y = y, X = X)"""

_COMPLETE_ROWS = """kept <- complete.cases(y, X, w, Z)
y <- drop(as.matrix(y)[kept, ])
X <- X[kept, , drop = FALSE]
w <- w[kept]
Z <- Z[kept, , drop = FALSE]"""
_CODING = """dummies <- function(x) contr.treatment(nlevels(factor(x)))[factor(x), ]
coded <- function(x) if (is.factor(x) || is.character(x)) dummies(x) else as.numeric(x)
columns <- function(frame) unname(do.call(cbind, lapply(unname(frame), coded)))"""
_COVARIATES = """Z <- columns(Z)
Z <- Z[, colSums(Z != 1) > 0, drop = FALSE]"""
_NO_INTERCEPT = "X <- X[, colSums(X != 1) > 0, drop = FALSE]"


class Rerun(NamedTuple):
    """R code that holds no text of the user's: that is in `inputs`, as data."""

    code: str
    inputs: Mapping[str, Any]
    packages: tuple[str, ...] = ()
    outputs: tuple[Output, ...] = ()  # of the model, beside those of the result
    caveat: str | None = None

    def then(self, code: str, inputs: Mapping[str, Any], *packages: str) -> "Rerun":
        """This code followed by more."""
        return self._replace(
            code=f"{self.code}\n{code}".strip(),
            inputs={**self.inputs, **inputs},
            packages=self.packages + packages,
        )


def model_in_r(sample: Sample) -> Rerun:
    """Code that leaves `y`, `X`, `offset`, and `w` and `Z`, which may be NULL."""
    design = sample.design
    given = design.given
    if given is None and isinstance(design.coding, FormulaCoding):
        return _arithmetic_only(design, "the formula is that of several responses")
    if given is None:  # a fitted model's own columns are what the user gave
        return _from_our_columns(design)
    formula = given.formula
    if formula is None:
        model = _from_columns(given, design.exog.shape[1])
    elif not formula.is_r:
        return _arithmetic_only(design, "R cannot read this Python-style formula")
    elif len(formula.variables) > _MAX_R_VARIABLES:
        return _arithmetic_only(design, "the formula has too many variables for R's model.frame")
    else:
        model = Rerun(_FROM_FORMULA, _formula_inputs(given, formula), (), _model_outputs(sample))
    if design.covariates is not None:
        model = model.then(f"{_CODING}\n{_COVARIATES}", {})
    if given.estimable is None:
        return model
    code = "X <- X[, estimable, drop = FALSE]"
    if formula is not None:
        code += "\nterm <- term[estimable]\nbuilt$X <- X"
    return model.then(code, {"estimable": given.estimable + 1})


def _formula_inputs(given: Given, formula: Formula) -> dict[str, Any]:
    return {
        "allowed": [*_OPERATORS.split(), *sorted(set(FUNCTIONS) - {"bs", "ns"})],
        "text": formula.text,
        "data": _frame(given.table, formula.text),
        "not.in.dot": formula.not_in_dot or None,
        "drop": given.missing == "drop",
        **_extras(given.extras),
    }


def _model_outputs(sample: Sample) -> tuple[Output, ...]:
    design, widths = sample.design, [len(term.columns) for term in sample.terms]
    return (
        Output("response", design.endog, "built$y", has_units=True),
        Output("columns", design.exog.to_numpy(), "built$X", has_units=True),
        Output("terms", np.repeat(np.arange(len(widths)) + 1, widths), "match(term, unique(term))"),
    )


def _frame(table: Any, formula: str) -> Any:
    """All columns that the text could mean, judged without parsing it."""
    columns = {}
    for name in table:
        if "." in formula or "\\" in formula or name in formula:
            with suppress(InputError):  # if the formula needs such a column, R will say so
                columns[name] = as_r(table[name].reset_index(drop=True))
    return as_r_frame(columns, len(table))


def _from_columns(given: Given, n_columns: int) -> Rerun:
    table = given.table
    is_frame = isinstance(table, pd.DataFrame)
    steps = [_COMPLETE_ROWS] if given.missing == "drop" else []
    if is_frame:
        steps += [_CODING, "X <- columns(X)"]
    if given.drops_intercept and (is_frame or table.shape[1] > n_columns):
        steps.append(_NO_INTERCEPT)
    x = table.read() if isinstance(table, Matrix) else table.reset_index(drop=True)
    return Rerun("\n".join(steps), {"y": given.endog, "X": x, "offset": 0, **_extras(given.extras)})


def _extras(extras: Extras) -> dict[str, Any]:
    z, frame = extras.covariates, None
    if z is not None:
        frame = pd.DataFrame(z.numbers.read()) if z.frame is None else z.frame
        frame = frame.reset_index(drop=True)
    return {"w": extras.weights and extras.weights.values, "Z": frame}


def _from_our_columns(design: Design) -> Rerun:
    offset = 0 if design.offset is None else design.offset
    columns = {"y": design.endog, "X": design.exog.to_numpy(), "w": design.weights}
    return Rerun("", columns | {"offset": offset, "Z": design.covariate_values})


def _arithmetic_only(design: Design, reason: str) -> Rerun:
    unchecked = tuple(Output(name, None, None) for name in ("response", "columns", "terms"))
    caveat = f"Only the arithmetic was checked: {reason}, so R was given pycare's own columns."
    return _from_our_columns(design)._replace(outputs=unchecked, caveat=caveat)
