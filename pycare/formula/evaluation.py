"""The value of a formula's variable on some rows."""

import ast
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import reduce
from inspect import isbuiltin, signature
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, LimitError, listing
from pycare.core.options import did_you_mean
from pycare.formula import python
from pycare.formula.functions import CONSTANTS, FUNCTIONS
from pycare.formula.grammar import unquote
from pycare.formula.terms import Variable, column_name, function_name
from pycare.formula.vectors import OPERATORS, State, Value, colon, vector

# formulaic has these too, with further arguments.
_SHARED_WITH_PYTHON = ("bs", "factor", "poly", "scale")
_TERMS_OF_COXPH = {
    "strata": "there are no baseline hazards by stratum: give the factor as a covariate",
    "cluster": "the p-values take the rows for independent: keep one row of each cluster. "
    "Cross-validation, stability and the bootstrap take clusters=",
}
_OWNER = object()  # among the operands of a.clip(0, 1), the key of a


class Scope:
    """Evaluates variables on `n` rows. The fit fills `states`, and new rows reuse them."""

    def __init__(self, columns: Mapping[str, pd.Series], n: int, states: dict[str, State]) -> None:
        self._columns, self._n, self._states = columns, n, states
        self.used_python = False

    def evaluate(self, variable: Variable) -> Value:
        """A Series, a DataFrame or a `Contrasted` factor, with a row for each row."""
        if isinstance(variable, str):
            return self._columns[variable]
        try:
            with np.errstate(all="ignore"):  # the caller reports what is not finite, with its row
                value = self._value(variable.tree)
                if isinstance(value, python.Contrasted):
                    return value
                value = value if isinstance(value, pd.DataFrame) else vector(value)
        except Exception as error:  # Python in a formula can raise anything
            kind = LimitError if isinstance(error, LimitError) else InputError
            cause = str(error).partition("\n")[0]
            reason = error.reason if isinstance(error, InputError) else None
            raise kind(f"{str(variable)!r} cannot be evaluated: {cause}", reason=reason) from error
        if len(value) != self._n:
            raise InputError(f"{str(variable)!r} must have a value for each row, not {len(value)}")
        return value

    def _value(self, tree: ast.expr) -> Value:
        column = column_name(tree, self._columns)
        if column is not None:
            self.used_python |= isinstance(tree, ast.Call)
            return self._columns[column]
        match tree:
            case ast.Constant(value=value):
                return value
            case ast.Name(id=name):
                return CONSTANTS[name] if name in CONSTANTS else self._python_name(name)
            case ast.UnaryOp(op=operator, operand=operand):
                return OPERATORS[type(operator)](self._value(operand))
            case (
                ast.BinOp(left=left, op=operator, right=right)
                | ast.Compare(left=left, ops=[operator], comparators=[right])
            ) if type(operator) in OPERATORS:
                return OPERATORS[type(operator)](self._value(left), self._value(right))
            case ast.Slice(lower=ast.expr() as first, upper=ast.expr() as last):
                return colon(self._value(first), self._value(last))
            case ast.Call():
                return self._call(tree)
        return self._python_expression(tree)

    def _call(self, tree: ast.Call) -> Value:
        name, state = function_name(tree), self._state(tree)
        if name == "Q":
            self._refuse_column(ast.unparse(tree.args[0]).strip("'"))
        arguments = [self._value(argument) for argument in tree.args]
        keywords = {str(keyword.arg): self._value(keyword.value) for keyword in tree.keywords}
        if len(keywords) < len(tree.keywords):
            raise InputError("an argument is given twice")
        if name in _TERMS_OF_COXPH:
            raise InputError(_TERMS_OF_COXPH[name])
        if name in FUNCTIONS and not (name in _SHARED_WITH_PYTHON and _has_python_arguments(tree)):
            return _call_r(name, arguments, keywords, state)
        self.used_python = True
        if name in ("C", "factor"):
            if unknown := sorted(keywords.keys() - {"data", "contrasts", "levels"}):
                raise InputError(
                    f"{name} takes no argument {listing(unknown)} here; relevel() sets a reference"
                )
            return python.contrasted(*arguments, **keywords, state=state)
        return self._call_python(tree.func, arguments, keywords, state)

    def _call_python(
        self, called: ast.expr, arguments: list[Value], keywords: dict[str, Value], state: State
    ) -> Value:
        if isinstance(called, ast.Attribute):
            owner, path = self._value(called.value), [called.attr]
        elif isinstance(called, ast.Name):
            root, *path = called.id.split(".")
            is_method = bool(path) and root in self._columns and root != "np"
            if not is_method and root not in python.namespace():
                hint = did_you_mean(called.id, FUNCTIONS)
                raise InputError(
                    f"there is no function {listing([called.id])}{hint} (what a formula cannot "
                    "compute can be added to the data as a column)"
                )
            owner = self._columns[root] if is_method else python.namespace()[root]
        else:
            owner, path = self._value(called), []

        def run(given: dict[Any, Any]) -> Any:
            function = reduce(getattr, path, given[_OWNER])
            named = {key: given[key] for key in keywords}
            if getattr(function, "__is_stateful_transform__", False):
                named["_state"] = state.setdefault("transform", {})
            return function(*(given[i] for i in range(len(arguments))), **named)

        operands = {_OWNER: owner} | dict(enumerate(arguments)) | keywords
        reads_gaps = not python.READS_GAPS.isdisjoint(path)
        return python.on_complete_rows(run, operands, self._n, state, reads_gaps=reads_gaps)

    def _python_name(self, spelling: str) -> Any:
        """The value of a name such as np.pi, True or contr.sum."""
        root, *path = spelling.split(".")
        if root not in python.namespace():
            self._refuse_column(unquote(spelling))
        known = reduce(getattr, path, python.namespace()[root])
        if isbuiltin(known):  # a name such as id means a column that is absent, not the builtin
            self._refuse_column(spelling)
        self.used_python = True
        return known

    def _refuse_column(self, name: str) -> NoReturn:
        raise InputError(f"there is no column {listing([name])}{did_you_mean(name, self._columns)}")

    def _python_expression(self, tree: ast.expr) -> Value:
        """Evaluate syntax that only Python has, such as a list or a conditional."""
        self.used_python, names = True, {}
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and column_name(node, self._columns) is not None:
                names[node.id] = self._value(node)
        if isinstance(tree, ast.Subscript) and names and not isinstance(tree.value, ast.Attribute):
            index = ast.unparse(tree.slice)
            if index.lstrip("-").isdecimal() and index != "0":
                raise InputError(f"[{index}] means one row in R, and another in Python")
        code = compile(ast.fix_missing_locations(ast.Expression(deepcopy(tree))), "formula", "eval")

        def run(given: dict[Any, Any]) -> Any:
            return eval(code, python.namespace() | given)

        if not names:
            return run({})
        return python.on_complete_rows(run, names, self._n, self._state(tree))

    def _state(self, tree: ast.expr) -> State:
        return self._states.setdefault(ast.unparse(tree), {})


def _call_r(name: str, arguments: list[Value], keywords: dict[str, Value], state: State) -> Value:
    function: Callable[..., Value] = FUNCTIONS[name]
    parameters = signature(function).parameters
    named = {}
    for keyword, value in keywords.items():
        parameter = "start" if keyword == "from" else keyword.replace(".", "_").lower()
        if parameter not in parameters or parameter == "state":
            raise InputError(f"{name} takes no argument {keyword!r} here")
        named[parameter] = value
    if "state" in parameters:
        named["state"] = state
    try:
        signature(function).bind(*arguments, **named)
    except TypeError as error:
        raise InputError(f"the arguments of {name} do not fit ({error})") from error
    return function(*arguments, **named)


def _has_python_arguments(call: ast.Call) -> bool:
    """Whether a function that both languages have is called in Python's way."""
    only_python = {"contrasts", "ddof", "extrapolation", "include_intercept"}
    if any(k.arg in only_python or str(k.arg).endswith("_bound") for k in call.keywords):
        return True
    options = [*call.args[1:], *(keyword.value for keyword in call.keywords)]
    starts = ("True", "False", "[", "{", "contr.", "Treatment", "Sum", "Poly", "Helmert", "Diff")
    return any(ast.unparse(option).startswith(starts) for option in options)
