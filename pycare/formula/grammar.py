"""A formula's text as a tree, by R's grammar and precedence.

The nodes are those of Python's `ast`, with ``a:b`` as a slice and ``%in%`` as ``in``. So a call
that only Python can read, such as ``I(a // 2)``, gives a tree of the same kind.
"""

import ast
import re
from collections.abc import Callable, Container
from itertools import pairwise
from typing import NamedTuple

from pycare.core.errors import InputError

# R reads these as constants even if a column has the same name.
RESERVED = frozenset({"TRUE", "FALSE", "NA", "NaN", "Inf", "NULL"})
_NOT, _COMPARISON, _SIGN, _POWER = 3, 4, 9, 10
_UNARY = {"!": (_NOT, ast.Not()), "-": (_SIGN, ast.USub()), "+": (_SIGN, ast.UAdd())}
_BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}

_TOKEN = re.compile(
    r"""
      (?P<number> (?: \d+ \.? \d* | \. \d+ ) (?: [eE] [-+]? \d+ )? L? (?![\w.]) )
    | (?P<name> (?: \w+ :: )? [\w.]+ )
    | (?P<quoted> ` (?: \\. | [^`\\] )* ` )
    | (?P<text> " (?: \\. | [^"\\] )* " | ' (?: \\. | [^'\\] )* ' )
    | (?P<symbol> %[a-z*/]*% | \*\* | // | <- | [<>=!]= | && | \|\| | \S )
    """,
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    kind: str  # number, name, quoted, text, symbol or end
    text: str
    start: int

    @property
    def stop(self) -> int:
        return self.start + len(self.text)


def tokenise(formula: str) -> list[Token]:
    found = [Token(str(m.lastgroup), m.group(), m.start()) for m in _TOKEN.finditer(formula)]
    return [*found, Token("end", "", len(formula))]


def quote(name: str) -> str:
    """A column's name as R code."""
    return "`" + re.sub(r"([`\\])", r"\\\1", name) + "`"


def unquote(spelling: str) -> str:
    """The name itself, whether or not it is in backticks."""
    return re.sub(r"\\([`\\])", r"\1", spelling[1:-1]) if spelling.startswith("`") else spelling


def spell(name: str) -> str:
    """A column's name as it stands inside a label such as log(`a b`)."""
    return name if name.isidentifier() and name not in RESERVED else quote(name)


def renamed(formula: str, rename: Callable[[str], str]) -> str:
    """The formula with other names for its variables. Functions and arguments keep theirs."""
    parts, done = [], 0
    for token, after in pairwise(tokenise(formula)):
        if token.kind in ("name", "quoted") and after.text not in ("(", "="):
            name = unquote(token.text)
            if (new_name := rename(name)) != name:
                parts += [formula[done : token.start], spell(new_name)]
                done = token.stop
    return "".join([*parts, formula[done:]])


# Each operator's precedence and node; a higher precedence binds more tightly.
_BINARY: dict[str, tuple[int, ast.operator | ast.cmpop | None]] = {
    "|": (1, ast.BitOr()),
    "&": (2, ast.BitAnd()),
    "<": (_COMPARISON, ast.Lt()),
    "<=": (_COMPARISON, ast.LtE()),
    ">": (_COMPARISON, ast.Gt()),
    ">=": (_COMPARISON, ast.GtE()),
    "==": (_COMPARISON, ast.Eq()),
    "!=": (_COMPARISON, ast.NotEq()),
    "+": (5, ast.Add()),
    "-": (5, ast.Sub()),
    "*": (6, ast.Mult()),
    "/": (6, ast.Div()),
    "%%": (7, ast.Mod()),
    "%/%": (7, ast.FloorDiv()),
    "%in%": (7, ast.In()),
    ":": (8, None),
    "^": (_POWER, ast.Pow()),
    "**": (_POWER, ast.Pow()),
}


class Sides(NamedTuple):
    left: ast.expr
    right: ast.expr
    is_r: bool  # False if a part could be parsed only as Python


def parse(formula: str, columns: Container[str]) -> Sides:
    parser = _FormulaParser(formula, columns)
    left = parser.expression()
    parser.expect("~")
    right = parser.expression()
    parser.expect("")
    return Sides(left, right, parser.is_r)


class _FormulaParser:
    """Precedence climbing over the tokens."""

    def __init__(self, formula: str, columns: Container[str]) -> None:
        self._formula, self._columns = formula, columns
        self._tokens, self._position = tokenise(formula), 0
        self._in_call = False
        self.is_r = True

    def expression(self, weakest: int = 0) -> ast.expr:
        """The longest expression whose operators bind at least as tightly as `weakest`."""
        left = self._operand()
        while self._next.text in _BINARY:
            precedence, operator = _BINARY[self._next.text]
            if precedence < weakest:
                break
            self._take()
            right = self.expression(precedence if precedence == _POWER else precedence + 1)
            next_precedence, _ = _BINARY.get(self._next.text, (0, None))
            if precedence == next_precedence == _COMPARISON:
                raise self._unexpected(self._next)  # R has no chains such as 1 < a < 2
            left = _joined(left, operator, right)
        return left

    def expect(self, text: str) -> None:
        if self._next.text != text:
            raise self._unexpected(self._next)
        self._take()

    @property
    def _next(self) -> Token:
        return self._tokens[min(self._position, len(self._tokens) - 1)]

    def _take(self) -> Token:
        token = self._next
        self._position += 1
        return token

    def _operand(self) -> ast.expr:
        token = self._take()
        if token.text in _UNARY:
            precedence, operator = _UNARY[token.text]
            return ast.UnaryOp(operator, self.expression(precedence))
        if token.text == "(":
            inner = self.expression()
            self.expect(")")
            return inner
        if token.text == "{" and not self._in_call:
            return self._braces()
        if token.kind == "number":
            digits = token.text.removesuffix("L")
            return ast.Constant(int(digits) if digits.isdecimal() else float(digits))
        if token.kind == "text":
            return self._python(self._position - 1, self._position)
        if token.kind == "name" and self._next.text == "(":
            return self._call(token) if self._in_call else self._outermost_call(token)
        if token.kind in ("name", "quoted"):
            return ast.Name(self._column(token) or token.text, ast.Load())
        raise self._unexpected(token)

    def _column(self, token: Token) -> str | None:
        """The spelling of the column that a token names, if it names one."""
        if token.kind == "quoted":
            literal = token.text[1:-1]
            return spell(literal if literal in self._columns else unquote(token.text))
        is_column = token.kind == "name" and token.text in self._columns
        return spell(token.text) if is_column and token.text not in {*RESERVED, "."} else None

    def _outermost_call(self, function: Token) -> ast.expr:
        start, self._in_call = self._position - 1, True
        try:
            return self._call(function)
        except InputError as r_error:  # R's grammar failed, so try Python's
            self.is_r, self._position = False, self._past_bracket(start + 1)
            try:
                return self._python(start, self._position)
            except InputError:
                raise r_error from None
        finally:
            self._in_call = False

    def _call(self, function: Token) -> ast.expr:
        self.expect("(")
        arguments, keywords = [], []
        while self._next.text != ")":
            if self._next.kind == "name" and self._tokens[self._position + 1].text == "=":
                name = self._take().text
                self.expect("=")
                keywords.append(ast.keyword(name, self.expression()))
            else:
                arguments.append(self.expression())
            if self._next.text != ")":
                self.expect(",")
        self.expect(")")
        return ast.Call(ast.Name(function.text, ast.Load()), arguments, keywords)

    def _braces(self) -> ast.expr:
        """formulaic's {a + b}, which means I(a + b). Python parses it as a set of one element."""
        start = self._position - 1
        self.is_r, self._position = False, self._past_bracket(start)
        return self._python(start, self._position)

    def _past_bracket(self, opening: int) -> int:
        depth = 0
        for position in range(opening, len(self._tokens)):
            depth += _BRACKETS.get(self._tokens[position].text, 0)
            if depth == 0:
                return position + 1
        raise self._unexpected(self._tokens[-1])

    def _python(self, start: int, stop: int) -> ast.expr:
        """Parse these tokens as Python, except that ^ is a power and a column may have any name."""
        code, spellings, done = "", {}, self._tokens[start].start
        for token, after in zip(self._tokens[start:stop], self._tokens[start + 1 :], strict=False):
            column = None if after.text in ("(", "=") else self._column(token)
            word = "**" if token.text == "^" else token.text
            if column is not None:  # Python would refuse some names, and normalise others
                word = f"_column_{token.start}"
                spellings[word] = column
            code += " " * (token.start > done) + word
            done = token.stop
        try:
            tree = ast.parse(code, mode="eval").body
        except SyntaxError:
            raise self._unexpected(self._tokens[start]) from None
        for node in ast.walk(tree):
            if isinstance(node, ast.Name):
                node.id = spellings.get(node.id, node.id)
        return tree

    def _unexpected(self, token: Token) -> InputError:
        if token.kind == "end":
            return InputError(f"the formula cannot be read: {self._formula[-40:]!r} ends too early")
        context = self._formula[max(token.start - 20, 0) : token.stop + 20]
        hint = "; put a name such as `a b` in backticks" if token.kind == "name" else ""
        if token.text == "$":
            hint = "; name the column alone, as x for data$x"
        elif token.text == "||":
            hint = "; a formula takes no random slopes, only intercepts such as (1 | g)"
        elif token.kind == "name" and token.text.startswith("."):
            hint = "; a chain of methods goes inside I()"
        return InputError(
            f"the formula cannot be read: {token.text!r} is not expected in {context!r}{hint}"
        )


def _joined(left: ast.expr, operator: ast.operator | ast.cmpop | None, right: ast.expr) -> ast.expr:
    if operator is None:
        return ast.Slice(left, right)
    if isinstance(operator, ast.cmpop):
        return ast.Compare(left, [operator], [right])
    return ast.BinOp(left, operator, right)
