"""The words of a formula, and how a column's name is spelt in one."""

import re
from typing import NamedTuple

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
# R reads these as constants even if a column has the same name.
RESERVED = frozenset({"TRUE", "FALSE", "NA", "NaN", "Inf", "NULL"})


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
