"""The variables and terms of a formula, by the rules of R's ``terms``."""

import ast
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, filterfalse
from typing import TypeAlias, TypeGuard

from pycare.core.errors import InputError, LimitError, listing, refuse_r_object
from pycare.core.options import did_you_mean
from pycare.formula.grammar import RESERVED, parse, quote, unquote

_FACTORS = {"C", "as.factor", "factor", "ordered"}
_IGNORE_UNITS = {*_FACTORS, "bs", "normal_scores", "ns", "poly", "scale", "Surv"}
MAX_PAIRS = 250_000
NEEDS_INTERCEPT = "the model needs an intercept: take '- 1' or '+ 0' out of the formula"
INTERCEPT_KEPT = "The intercept is kept: a factor's dummies would sum to it."

# A term is a tuple of its variables' numbers. The key is sorted, so that a:b and b:a are one term,
# and the value keeps the order in which they were typed.
_Terms: TypeAlias = dict[tuple[int, ...], tuple[int, ...]]


@dataclass(frozen=True)
class Expression:
    code: str
    tree: ast.expr = field(compare=False)

    @classmethod
    def of(cls, tree: ast.expr) -> "Expression":
        if isinstance(tree, ast.Set) and len(tree.elts) == 1:  # formulaic's braces
            tree = tree.elts[0]
        return cls(ast.unparse(tree), tree)

    def __str__(self) -> str:
        """Its label, which is in Python's spelling: I(a ** 2) for I(a^2)."""
        return self.code.replace("as.factor(", "factor(")


Variable: TypeAlias = str | Expression  # text is a column's name


def function_name(tree: ast.AST) -> str | None:
    """The function that a node calls, without R's package: ``splines::ns(a)`` calls ns."""
    if not (isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name)):
        return None
    package, _, name = tree.func.id.rpartition("::")
    return name if package in ("", "base", "splines", "stats") else tree.func.id


def is_survival(variable: Variable) -> TypeGuard[Expression]:
    return isinstance(variable, Expression) and function_name(variable.tree) == "Surv"


def ignores_units(variable: Expression) -> bool:
    """Whether it is a curve, a factor or ranks of a bare column, and so the same in any units."""
    if function_name(variable.tree) not in _IGNORE_UNITS:
        return False
    nodes = list(ast.walk(variable.tree))
    calculates = any(isinstance(node, ast.BinOp | ast.Compare) for node in nodes)
    called = {function_name(node) for node in nodes if isinstance(node, ast.Call)}
    return not calculates and called <= _IGNORE_UNITS | {"as.numeric"}


def column_name(tree: ast.AST, columns: Container[str]) -> str | None:
    """The column that a node stands for, as a bare name or as patsy's Q("a b")."""
    if isinstance(tree, ast.Name) and tree.id not in RESERVED:
        name = unquote(tree.id)
    elif isinstance(tree, ast.Call) and function_name(tree) == "Q" and len(tree.args) == 1:
        name = str(getattr(tree.args[0], "value", ""))
    else:
        return None
    return name if name in columns else None


def columns_in(variable: Variable, columns: Container[str]) -> list[str]:
    """The columns that a variable reads."""
    if isinstance(variable, str):
        return [variable]
    nodes = list(ast.walk(variable.tree))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    found = [column_name(node, columns) for node in nodes if node not in called]
    # In a.mean(), the function's name starts with the column's.
    owners = [f.id.partition(".") for f in called if isinstance(f, ast.Name)]
    found += [owner for owner, _, method in owners if method and owner not in ("as", "is", "np")]
    return [name for name in dict.fromkeys(found) if name is not None and name in columns]


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    is_r: bool  # False if it holds Python
    not_in_dot: list[str]  # the columns that "." leaves out, besides those of the response
    response: Variable
    variables: list[Variable]  # of the right side in order of appearance, removed ones included
    terms: list[tuple[int, ...]]  # positions in `variables`; main effects first, as in R
    offsets: list[Expression]
    has_intercept: bool
    groupings: list[tuple[Variable, ...]]  # of the random intercepts: (1 | a/b) has (a,) and (a, b)

    @property
    def grouping_variables(self) -> list[Variable]:
        return list(dict.fromkeys(chain.from_iterable(self.groupings)))

    def columns_read(self, columns: Container[str], *, removed: bool = False) -> set[str]:
        """The columns of the model, and if asked those that are only `removed` from it."""
        kept = (self.variables[number] for term in self.terms for number in term)
        variables = [self.response, *self.offsets, *(self.variables if removed else kept)]
        variables += self.grouping_variables
        return {name for variable in variables for name in columns_in(variable, columns)}

    def only_grouping(self, columns: Container[str]) -> set[str]:
        """The columns that serve only as the labels of random intercepts."""
        bare = {name for name in self.grouping_variables if isinstance(name, str)}
        return bare - replace(self, groupings=[]).columns_read(columns)

    def made_factors(self, columns: Container[str]) -> set[str]:
        """The columns that a call such as factor(a) takes as they are."""
        trees = [v.tree for v in (self.response, *self.variables) if isinstance(v, Expression)]
        calls = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)]
        taken = [x for call in calls if function_name(call) in _FACTORS for x in call.args[:1]]
        return {name for x in taken if (name := column_name(x, columns))}


def read_formula(text: str, columns: Collection[str], not_in_dot: Collection[str] = ()) -> Formula:
    refuse_r_object(text)
    if not isinstance(text, str) or "~" not in text or text.lstrip().startswith("~"):
        raise InputError(f"the formula must look like 'y ~ a + b', not {text!r}")
    text = _with_quoted_response(text, columns)
    try:
        left, right, is_r = parse(text, columns)
        response = _variable(left, columns)
        expansion = _Expansion(columns, {*columns_in(response, columns), *not_in_dot})
        terms = sorted(expansion.terms_of(right).values(), key=len)
    except RecursionError:
        raise LimitError(
            "one term of the formula is too long or too deeply nested: compute it as a column"
        ) from None
    if response in expansion.numbers and (expansion.numbers[response],) in terms:
        raise InputError(
            f"the response {str(response)!r} is also on the right-hand side of the formula"
        )
    variables, offsets, intercept = [*expansion.numbers], [*expansion.offsets], expansion.intercept
    groupings = list(expansion.groupings.values())
    grouped_by = {name: None for each in groupings for v in each for name in columns_in(v, columns)}
    if in_dot := [name for name in grouped_by if name not in not_in_dot]:
        return read_formula(text, columns, [*not_in_dot, *in_dot])
    parts = response, variables, terms, offsets, intercept, groupings
    return Formula(text, is_r, list(not_in_dot), *parts)


def margins_present(terms: Sequence[tuple[int, ...]], asked: Iterable[int]) -> Iterator[list[bool]]:
    """For each variable of each asked term: does an earlier term hold the term's other variables?

    If so, a factor is coded by contrasts; if not, it needs a column for every level.
    """
    terms_with: defaultdict[int, list[frozenset[int]]] = defaultdict(list)
    n_indexed = 0

    def is_in_earlier_term(margin: frozenset[int]) -> bool:
        rarest = min((terms_with[variable] for variable in margin), key=len)
        return any(margin <= earlier for earlier in rarest)

    for position in asked:
        term = terms[position]
        if len(term) == 1:  # its margin is the intercept
            yield [True]
            continue
        for earlier in map(frozenset, terms[n_indexed:position]):
            for variable in earlier:
                terms_with[variable].append(earlier)
        n_indexed = position
        yield [is_in_earlier_term(frozenset(term) - {variable}) for variable in term]


def _with_quoted_response(text: str, columns: Collection[str]) -> str:
    """A left side that is just a column's name needs no backticks, unless it is arithmetic too."""
    left, _, right = text.partition("~")
    name = left.strip()
    if name not in columns:
        return text
    try:
        reads_columns = columns_in(Expression.of(parse(f"{name} ~ 1", columns).left), columns)
    except InputError:
        reads_columns = []
    return text if reads_columns else f"{quote(name)} ~{right}"


def _variable(tree: ast.expr, columns: Collection[str]) -> Variable:
    if not isinstance(tree, ast.Name):
        return Expression.of(tree)
    name = column_name(tree, columns)
    if name is None:
        absent = unquote(tree.id)
        raise InputError(f"there is no column {listing([absent])}{did_you_mean(absent, columns)}")
    return name


class _Expansion:
    """Expands a right side, and notes its variables, offsets and intercept on the way."""

    def __init__(self, columns: Collection[str], not_in_dot: Collection[str]) -> None:
        self._columns, self._not_in_dot = columns, not_in_dot
        self.numbers: dict[Variable, int] = {}
        self.offsets: dict[Expression, None] = {}
        self.intercept = True
        self.groupings: dict[frozenset[Variable], tuple[Variable, ...]] = {}

    def terms_of(self, tree: ast.expr, *, removing: bool = False, nested: bool = False) -> _Terms:
        """The terms of a sum. It may be `nested` in a product, or follow a minus sign."""
        terms: _Terms = {}
        for minus, part in _summands(tree):
            found = self._summand(part, removing != minus, nested)
            if minus:
                for key in found:
                    terms.pop(key, None)
            elif terms:
                _extend(terms, found)
            else:
                terms = found
        return terms

    def _summand(self, tree: ast.expr, removing: bool, nested: bool) -> _Terms:
        match tree:
            case ast.BinOp(op=ast.Add() | ast.Sub()) | ast.UnaryOp(op=ast.UAdd() | ast.USub()):
                return self.terms_of(tree, removing=removing, nested=nested)
            case ast.Constant(value=0 | 1 as number):
                self.intercept = bool(number) != removing
                return {}
            case ast.Constant():
                raise InputError(
                    f"{ast.unparse(tree)} is not a term: put arithmetic inside I(), and a name "
                    "such as `2020` in backticks"
                )
            case ast.BinOp(left=ast.Constant(value=1), op=ast.BitOr(), right=groups):
                if removing or nested:
                    raise InputError(f"({ast.unparse(tree)}) can only be added to the formula")
                self._note_groupings(groups)
                return {}
            case ast.BinOp(op=ast.BitOr()):
                raise InputError(
                    f"'{ast.unparse(tree)}' is not a term: a formula takes no random slopes, only "
                    "intercepts such as (1 | g), and no second part; 'or' goes inside I()"
                )
            case ast.Name(id="."):
                return self._main_effects(filterfalse(self._not_in_dot.__contains__, self._columns))
            case ast.Call() if function_name(tree) == "offset":
                if removing or nested:
                    raise InputError(f"{ast.unparse(tree)} can only be added to the formula")
                self.offsets[Expression.of(tree)] = None
                return {}
        product = self._product(tree, removing)
        return self._main_effects([_variable(tree, self._columns)]) if product is None else product

    def _note_groupings(self, tree: ast.expr) -> None:
        own = _Expansion(self._columns, self._not_in_dot)
        terms, variables = own.terms_of(tree, nested=True), list(own.numbers)
        if not terms:
            raise InputError(f"(1 | {ast.unparse(tree)}) names no column to group the rows by")
        for term in terms.values():
            grouping = tuple(variables[number] for number in term)
            self.groupings.setdefault(frozenset(grouping), grouping)

    def _product(self, tree: ast.expr, removing: bool) -> _Terms | None:
        """The terms of a:b, a*b, a/b, a %in% b or a^2; None for anything else."""

        def side(operand: ast.expr) -> _Terms:
            terms = self.terms_of(operand, removing=removing, nested=True)
            if not terms:
                raise InputError(f"'{ast.unparse(operand)}' has no terms to interact with others")
            return terms

        match tree:
            case ast.Slice(lower=ast.expr() as left, upper=ast.expr() as right):
                return _interactions(side(left), side(right))
            case ast.Compare(left=left, ops=[ast.In()], comparators=[right]):
                return _interactions(side(left), _full_interaction(side(right)))
            case ast.BinOp(left=left, op=ast.Mult(), right=right):
                first, second = side(left), side(right)
                return _extend(_extend(dict(first), second), _interactions(first, second))
            case ast.BinOp(left=left, op=ast.Div(), right=right):
                outer = side(left)
                return _extend(outer, _interactions(_full_interaction(outer), side(right)))
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                return _power(side(left), right)
        return None

    def _main_effects(self, variables: Iterable[Variable]) -> _Terms:
        terms = [(self.numbers.setdefault(variable, len(self.numbers)),) for variable in variables]
        return dict(zip(terms, terms, strict=True))


def _summands(tree: ast.expr) -> list[tuple[bool, ast.expr]]:
    """Each part of a sum, and whether a minus precedes it. A long sum would overflow recursion."""
    parts = []
    while isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Add | ast.Sub):
        parts.append((isinstance(tree.op, ast.Sub), tree.right))
        tree = tree.left
    if isinstance(tree, ast.UnaryOp) and isinstance(tree.op, ast.UAdd | ast.USub):
        parts.append((isinstance(tree.op, ast.USub), tree.operand))
    else:
        parts.append((False, tree))
    return parts[::-1]


def _extend(terms: _Terms, more: _Terms) -> _Terms:
    for key, typed in more.items():
        terms.setdefault(key, typed)
    return terms


def _full_interaction(terms: _Terms) -> _Terms:
    typed = tuple(dict.fromkeys(chain.from_iterable(terms.values())))
    return {tuple(sorted(typed)): typed}


def _interactions(left: _Terms, right: _Terms) -> _Terms:
    if len(left) * len(right) > MAX_PAIRS:
        raise LimitError(
            f"the formula crosses {len(left):,} terms with {len(right):,}, and the limit is "
            f"{MAX_PAIRS:,} pairs: name the interactions that you need"
        )
    terms: _Terms = {}
    for first in left.values():
        for second in right.values():
            typed = tuple(dict.fromkeys(first + second))
            terms.setdefault(tuple(sorted(typed)), typed)
    return terms


def _power(terms: _Terms, exponent: ast.expr) -> _Terms:
    degree = exponent.value if isinstance(exponent, ast.Constant) else None
    if not isinstance(degree, int | float) or degree < 1 or degree % 1:
        raise InputError(
            f"terms can be crossed a whole number of times, not {ast.unparse(exponent)}: put "
            "arithmetic inside I()"
        )
    crossed = terms
    for _ in range(min(int(degree), len(terms) + 1) - 1):
        crossed = _interactions(terms, crossed)
    return crossed
