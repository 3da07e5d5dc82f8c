"""What a term is made of: a column, or an expression such as log(a)."""

import ast
from collections.abc import Container
from dataclasses import dataclass, field
from typing import TypeAlias

from pycare.formula.tokens import RESERVED, unquote

_IGNORE_UNITS = {"C", "as.factor", "bs", "factor", "ns", "ordered", "poly", "scale"}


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


def ignores_units(variable: Expression) -> bool:
    """Whether it is a curve or a factor of a bare column, and so the same in any units."""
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
