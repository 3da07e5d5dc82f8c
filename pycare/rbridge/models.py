"""The frame ``d`` that R is given, and the steps by which R builds a model of it."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pycare.blocks.matrix import Matrix
from pycare.core.limits import check_memory
from pycare.core.types import IntArray
from pycare.design.coding import FormulaCoding, as_categories
from pycare.design.design import Design
from pycare.design.frames import as_numbers, is_factor
from pycare.design.schema import Schema
from pycare.formula.grammar import spell, tokenise
from pycare.formula.terms import Expression, Formula, columns_in
from pycare.formula.vectors import text_of
from pycare.rbridge import code
from pycare.rbridge.code import call, indented, is_name, literal, name, positions, string
from pycare.rbridge.sources import unused, with_source_for_r
from pycare.rbridge.twins import NoTwinError, Output, Twin


def model_in_r(design: Design, *, generalised: bool = False, **vectors: Any) -> Twin:
    """Leaves `y` and `X`, and of `w`, `Z`, `offset` and `groups` those that the model has.

    It also leaves these `vectors`, each with a number for every row of the design.
    A `generalised` model keeps its response as given, with the offset apart.
    """
    d = _DataForR(design, vectors)
    values = _from_numbers(d) if isinstance(d.source.x, Matrix) else _from_formula(d, generalised)
    values |= _beside_the_model(d)
    steps = [f"{variable} <- {value}" for variable, value in values.items()]
    if d.by is not None:
        steps.append(f"rows <- {d.used}${name(d.by)} %in% segment")
        steps += [f"{v} <- subset({v}, rows)" for v in values if v not in ("frame", "used")]
    if d.kept_columns is not None:
        steps.append(f"X <- X[, {positions(d.kept_columns)}, drop = FALSE]  # those of the fit")
    own, of_all = design.schema.covariates, d.whole.schema.covariates
    if own is not None and of_all is not None and len(own.names) < len(of_all.names):
        steps.append(f"Z <- Z[, {positions(of_all.names.get_indexer(own.names))}, drop = FALSE]")
    if design.source.outcomes is not None:
        steps.append(f"y <- cox_residuals(y{', Z' * (own is not None)})")
    if design.source.missing == "mean":
        steps.append(f"X <- fill_with_means(X{', w' * ('w' in values)})")
    return d.twin(None if generalised else "frame").then(*steps)


def lm_in_r(design: Design) -> Twin | None:
    """Leaves the user's formula fitted as `model`; None if lm alone would not give our columns."""
    d = _DataForR(design, {})
    lost_columns = design.schema.aliasings or len(design.names) < len(d.whole.names)
    if d.obstacle or lost_columns or design.data.offset is not None:
        return None
    # relaimpo writes the names of columns into formulas, and a column would hide `segment`.
    if not all(map(is_name, d.data)) or (d.by is not None and "segment" in d.data):
        return None
    given = [d.model_formula, "d"]
    given += [] if d.by is None else [f"subset = {d.by} %in% segment"]
    given += [f"weights = {d.vectors['w']}"] if "w" in d.vectors else []
    return d.twin("model.frame(model)").then(f"model <- {call('lm', given)}")


def for_each_set(twins: list[Twin], result: str) -> Twin:
    """The same steps on each imputed data set, which leave the list of `result` as `sets`."""
    first, sets = twins[0], [twin.data for twin in twins]
    if any(twin.steps != first.steps for twin in twins):
        raise NoTwinError("the imputed data sets have models that differ, as in their dispersion")
    label, stacked = unused("imputation", first.data), pd.concat(sets, ignore_index=True)
    data = stacked.assign(**{label: np.repeat(np.arange(len(sets)) + 1.0, list(map(len, sets)))})
    loop = f"sets <- lapply(split(d[-ncol(d)], d${label}), function(d) {{"
    steps = (loop, indented(*first.steps, result), "})")
    return first._replace(data=data, steps=steps, model_outputs=())


def names_of_groups(schema: Schema) -> list[str]:
    """Of the columns of `groups`, which must not hide the other variables of a formula."""
    names = [each.replace(":", ".") for each in schema.group_names]
    if all(map(is_name, names)) and len({*names} - {"x", "y", "offset"}) == len(names):
        return names
    return [f"group{number + 1}" for number in range(len(names))]


def shrinkage_model(design: Design) -> Twin:
    """`model_in_r`, with the columns whose variance corpcor, and so care and sda, get wrong."""
    table, names = design.data.x.to_numpy(), design.names
    if design.schema.endog_kind == "one":
        table = np.column_stack([table, design.data.y])
        names = pd.Index([*names, design.schema.endog_name])
    variances, constant = table.var(axis=0, ddof=1), np.ptp(table, axis=0) == 0
    tiny = ~constant & (variances < np.finfo(float).eps)
    far = ~constant & (table.mean(axis=0) ** 2 > 1e5 * variances)
    faults = {
        "is constant, for which R gives NA": constant,
        "has a variance below 2.2e-16, which R takes for 0: rescale it": tiny,
        "has a mean so large beside its spread that R loses digits of its variance: centre it": far,
    }
    culprits = {fault: string(names[found][0]) for fault, found in faults.items() if found.any()}
    return model_in_r(design).despite(*(f"The column {c} {f}." for f, c in culprits.items()))


class _DataForR:
    """The frame ``d``, whose first `n_modelled` columns are the response and the predictors.

    Of a segment it holds the whole sample, since a formula is evaluated on all rows.
    """

    data: pd.DataFrame

    def __init__(self, design: Design, vectors: dict[str, Any]) -> None:
        self.design, segment = design, design.source.segment
        whole = design if segment is None else segment.whole
        size = 4 * whole.nobs * len(whole.names)
        check_memory(size, "a copy of the data for R", "use fewer columns")
        self.whole, self.obstacle = with_source_for_r(whole)
        self.source = self.whole.source
        self.used = "d" if self.source.missing == "raise" else "used"  # R's complete rows

        self.vectors: dict[str, str] = {}  # R's variables, and the columns that hold them
        self.groupings: list[list[str]] = []  # R code for the factors of each random intercept
        self.required: list[str] = []  # the further columns in which a gap costs the row
        if self.source.formula is None:
            self._read_columns()
        else:
            self._read_formula(self.source.formula)
        self.covariates = self._add_covariates()
        self.required += [*self.vectors.values(), *self.covariates]

        self.by: str | None = None
        self.label: str | None = None
        if segment is not None:
            labels = _for_r(as_categories(segment.labels))
            self.label = labels.iloc[segment.rows[0]]
            self.by = self._add(segment.labels.name or "by", self._in_given_rows(labels))
            vectors = {k: _spread(v, segment.rows, whole.nobs) for k, v in vectors.items()}
        for variable, values in vectors.items():
            self.vectors[variable] = self._add(variable, self._in_given_rows(values))

    @property
    def model_formula(self) -> str:
        """In which a dot does not stand for the further columns."""
        if self.has_dot and self.data.shape[1] > self.n_modelled:
            return f"terms({self.formula}, data = d[1:{self.n_modelled}])"
        return self.formula

    @property
    def kept_columns(self) -> IntArray | None:
        """The place of each of the design's columns among R's, unless they are the same."""
        kept, names = self.source.kept_columns, self.whole.names
        if len(self.design.names) == len(names):
            return kept
        in_whole = names.get_indexer(self.design.names)
        return in_whole if kept is None else kept[in_whole]

    def twin(self, frame: str | None) -> Twin:
        """Without steps. `frame` is R's model frame, if it should hold our response and columns."""
        twin = Twin(self.data, segment=self.label)
        if self.obstacle:
            unchecked = tuple(Output(each, None, None) for each in ("response", "columns", "terms"))
            caveat = f"Only the arithmetic is checked: {self.obstacle}, so R gets pycare's columns."
            return twin._replace(model_outputs=unchecked, caveat=caveat)
        if not (frame and self.source.formula) or self.by or self.source.missing == "mean":
            return twin
        return twin._replace(model_outputs=_model_outputs(self.whole, frame))

    def _in_given_rows(self, values: Any) -> pd.Series:
        return _spread(values, self.source.used, self.source.n_given)

    def _add(self, wanted: Hashable, values: Any) -> str:
        """The label of a column of these values, which is added unless it is there."""
        column = _for_r(pd.Series(values))
        if wanted in self.data and self.data[wanted].equals(column):
            return str(wanted)
        label = unused(wanted, self.data)
        self.data = pd.concat([self.data, column.rename(label)], axis=1)
        return label

    def _add_covariates(self) -> list[str]:
        given, schema = self.source.covariates, self.whole.schema.covariates
        if given is None or schema is None:
            return []
        are_coded = given.columns.equals(schema.names)  # as our own columns are
        names = list(given) if are_coded else [term.name for term in schema.terms]
        return [self._add(each, _as_in_frames(given[each])) for each in names]

    def _read_columns(self) -> None:
        x, y = _predictors(self.whole).rename(columns=str), _responses(self.whole)
        self.data = pd.concat([y.rename(columns=lambda c: unused(str(c) or "y", x)), x], axis=1)
        self.n_responses, self.n_modelled = y.shape[1], self.data.shape[1]
        responses = list(map(name, self.data.columns[: self.n_responses]))
        left = responses[0] if len(responses) == 1 else call("cbind", responses)
        self.formula, self.has_dot = f"{left} ~ .", True
        data = self.whole.data
        if self.source.weights is not None:
            self.vectors["w"] = self._add("weight", self.source.weights)
        if data.offset is not None:
            self.vectors["offset"] = self._add("offset", data.offset)
        if data.groups is not None:
            pairs = zip(names_of_groups(self.whole.schema), data.groups.T + 1, strict=True)
            self.groupings = [[self._add(label, codes)] for label, codes in pairs]

    def _read_formula(self, formula: Formula) -> None:
        frame, weights = self.source.frame, self.source.weights
        assert frame is not None
        read = formula.columns_read(frame, removed=True)
        # A function may tell text from a factor, as as.numeric does.
        calls = (v for v in (formula.response, *formula.variables) if isinstance(v, Expression))
        as_text = {c for v in calls for c in columns_in(v, frame)} - formula.made_factors(frame)
        columns = sorted((c for c in frame if c in read), key=formula.not_in_dot.__contains__)
        self.data = pd.DataFrame({c: _for_r(frame[c], as_text=c in as_text) for c in columns})
        self.n_modelled = len(read - {*formula.not_in_dot})
        if weights is not None:
            named = [c for c in formula.not_in_dot if _for_r(frame[c]).equals(pd.Series(weights))]
            self.vectors["w"] = self._add(named[0] if named else "weight", weights)
        for grouping in formula.groupings:
            texts = [spell(v) if isinstance(v, str) else v.code for v in grouping]
            self.groupings.append([code.formula(text, columns) for text in texts])
        self.required = [c for v in formula.grouping_variables for c in columns_in(v, frame)]

        self.has_dot = any(token.text == "." for token in tokenise(formula.text))
        self.formula = code.formula(formula.text, columns)
        self.formula += "".join(f" - {name(each)}" for each in _columns_of_ones(self.whole))
        if not formula.has_intercept:
            self.formula += " + 1"  # which its dummies span
        if formula.groupings:
            self.formula = f"lme4::nobars({self.formula})"


def _from_formula(d: _DataForR, generalised: bool) -> dict[str, str]:
    given, missing = [d.model_formula, "d"], d.source.missing
    if missing != "raise" and d.required:
        given.append(f"subset = {call('complete.cases', map(name, dict.fromkeys(d.required)))}")
    if missing == "mean":
        given.append("na.action = omit_unfillable")
    values = {"frame": call("model.frame", given, drop_unused_levels=True)}
    if d.whole.data.offset is not None:
        values["offset"] = "c(model.offset(frame))"
    values["y"] = _response(d.whole, "frame", generalised)
    values["X"] = "model.matrix(terms(frame), frame)[, -1, drop = FALSE]"
    if missing != "raise" and (d.required or d.vectors or d.by):
        values["used"] = "d[rownames(frame), ]"
    return values


def _from_numbers(d: _DataForR) -> dict[str, str]:
    """A formula would be slow for a wide matrix, and needless."""
    k, values = d.n_responses, {}
    if d.source.missing != "raise":
        modelled = range(d.n_modelled if d.source.missing == "drop" else k)
        needed = [*modelled, *map(list(d.data).index, d.required)]
        values["used"] = f"d[complete.cases(d[{positions(needed)}]), ]"
    if k:
        one = f"{d.used}${name(d.data.columns[0])}"
        values["y"] = one if k == 1 else f"as.matrix({d.used}[1:{k}])"
    values["X"] = f"as.matrix({d.used}[{positions(range(k, d.n_modelled))}])"
    return values


def _beside_the_model(d: _DataForR) -> dict[str, str]:
    values = {variable: f"{d.used}${name(column)}" for variable, column in d.vectors.items()}
    if d.design.covariates is not None:
        covariates = f"droplevels({d.used}[{literal(d.covariates)}])"
        values["Z"] = f"model.matrix(~ ., {covariates})[, -1, drop = FALSE]"
    if d.groupings:
        crossed = [each[0] if len(each) == 1 else call("interaction", each) for each in d.groupings]
        pairs = zip(names_of_groups(d.whole.schema), crossed, strict=True)
        columns = [label if label == value else f"{label} = {value}" for label, value in pairs]
        values["groups"] = f"with({d.used}, {call('data.frame', columns)})"
    return values


def _response(design: Design, frame: str, generalised: bool = False) -> str:
    response = f"model.response({frame})"
    if generalised or design.schema.endog_kind == "classes" or design.source.outcomes is not None:
        return response
    response = f'model.response({frame}, "numeric")' if design.data.y.ndim == 1 else response
    return response + f" - c(model.offset({frame}))" * (design.data.offset is not None)


def _model_outputs(design: Design, frame: str) -> tuple[Output, ...]:
    kept, response = design.source.kept_columns, _response(design, frame)
    if design.schema.endog_kind == "classes":
        response = f"as.integer(factor({response})) - 1"
    elif design.source.outcomes is not None:
        response = f"cox_residuals({response}{', Z' * (design.covariates is not None)})"
    matrix = f"model.matrix(terms({frame}), {frame})"
    columns = "-1" if kept is None else positions(kept + 1)
    widths = [len(term.columns) for term in design.schema.terms]
    owners = f'cumsum(!duplicated(attr({matrix}, "assign")[{columns}]))'
    return (
        Output("response", design.data.y, response, has_units=True),
        Output("columns", design.data.x.to_numpy(), f"{matrix}[, {columns}]", has_units=True),
        Output("terms", np.repeat(np.arange(len(widths)) + 1, widths), owners),
    )


def _for_r(column: pd.Series, *, as_text: bool = False) -> pd.Series:
    """As floats, flags or a factor, whose levels are in our order whatever R's locale."""
    column = column.reset_index(drop=True)
    if not is_factor(column):
        numbers = pd.Series(as_numbers(column))
        return numbers.astype("boolean") if infer_dtype(column) == "boolean" else numbers
    if as_text and not isinstance(column.dtype, pd.CategoricalDtype):
        return column.astype("string")
    factor = as_categories(column)
    return factor.cat.rename_categories(list(map(text_of, factor.cat.categories)))


def _as_in_frames(column: pd.Series) -> pd.Series:
    """Outside a formula, an ordered factor gets dummies like any other."""
    column = _for_r(column)
    return column.cat.as_unordered() if is_factor(column) else column


def _spread(values: Any, rows: IntArray | None, n: int) -> pd.Series:
    """The values in these of n rows, with gaps in the others."""
    column = pd.Series(values).reset_index(drop=True)
    return column if rows is None else column.set_axis(rows).reindex(range(n))


def _predictors(design: Design) -> pd.DataFrame:
    """Of a model without a formula, in all the rows given, less any column of ones."""
    given, schema = design.source.x, design.schema
    if isinstance(given, Matrix):
        x = given.read()
        if x.shape[1] > len(schema.names):
            x = x[:, ~(np.isnan(x) | (x == 1)).all(axis=0)]
        return pd.DataFrame(x, columns=schema.names)
    assert given is not None
    assert schema.coding is not None
    terms = schema.coding.terms()  # with those that a segment or an empty cell has cost
    return pd.DataFrame({term.name: _as_in_frames(given[term.name]) for term in terms})


def _responses(design: Design) -> pd.DataFrame:
    schema, source, y = design.schema, design.source, design.data.y
    if source.outcomes is not None:
        return pd.DataFrame(source.outcomes, columns=["time", "status"])
    if schema.endog_kind == "classes":
        classes = pd.Categorical.from_codes(y.astype(np.intp), schema.classes)
        return _for_r(_spread(classes, source.used, source.n_given)).to_frame(schema.endog_name)
    return pd.DataFrame(source.y, columns=[schema.endog_name] if y.ndim == 1 else schema.classes)


def _columns_of_ones(design: Design) -> list[str]:
    """Those in a formula, which were taken for the intercept."""
    coding = design.schema.coding
    assert isinstance(coding, FormulaCoding)
    kept = {term.name for term in coding.terms()}
    mains = [coding.formula.variables[term[0]] for term in coding.formula.terms if len(term) == 1]
    return [each for each in mains if isinstance(each, str) and each not in kept]
