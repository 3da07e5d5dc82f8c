"""Python's values as R source. Whatever a user has named or labelled passes through here."""

import json
import re
from collections.abc import Iterable
from importlib.resources import files
from itertools import groupby, pairwise
from textwrap import indent
from typing import Any

import numpy as np

from pycare.formula.grammar import RESERVED, tokenise, unquote

_KEYWORDS = RESERVED | {"if", "else", "repeat", "while", "function", "for", "in", "next", "break"}
_TEXT_OR_COMMENT = re.compile(r"""(["'`])(?:\\.|(?!\1).)*\1|#.*""")
_HOMES = {"bs": "splines::", "ns": "splines::", "Surv": "survival::"}
_WIDTH = 88
_OLDER_MUMIN = (
    "Before R 4.4, that fails for MuMIn, so take it from CRAN's archive: "
    'install.packages("remotes"); remotes::install_version("MuMIn", "1.47.5")'
)


def string(text: object) -> str:
    """R reads JSON's escapes as JSON does."""
    return json.dumps(str(text), ensure_ascii=not str(text).isprintable())


def is_name(text: object) -> bool:
    return (
        bool(re.fullmatch(r"(?!NA_)[A-Za-z][\w.]*", str(text), re.ASCII)) and text not in _KEYWORDS
    )


def name(text: str) -> str:
    """A column's name, in backticks if it needs them, where R takes no Unicode escapes."""
    if is_name(text):
        return text
    return "`" + json.dumps(text, ensure_ascii=False)[1:-1].replace("`", r"\`") + "`"


def literal(value: Any) -> str:
    if isinstance(value, str):
        return string(value)
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if isinstance(value, Iterable):
        return vector(list(map(literal, value)))
    return repr(float(value)).removesuffix(".0")


def positions(columns: Iterable[int]) -> str:
    """Ours count from 0, and R's from 1."""
    runs = groupby(enumerate(columns), lambda pair: pair[1] - pair[0])
    spans = ([int(j) + 1 for _, j in run] for _, run in runs)
    return vector([f"{span[0]}:{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans])


def vector(items: list[str]) -> str:
    return items[0] if len(items) == 1 else call("c", items)


def call(function: str, given: Iterable[str], **options: object) -> str:
    """`given` is R code, and the options are values. An option of None leaves R its default."""
    named = {key.strip("_").replace("_", "."): v for key, v in options.items() if v is not None}
    items = [*given, *(f"{key} = {literal(value)}" for key, value in named.items())]
    whole = f"{function}({', '.join(items)})"
    if len(whole) <= _WIDTH or len(items) == 1:
        return whole
    lines = items[:1]
    for item in items[1:]:
        fits = len(lines[-1]) + len(item) < _WIDTH
        lines[-1:] = [f"{lines[-1]}, {item}"] if fits else [f"{lines[-1]},", item]
    return f"{function}(\n{indented(*lines)}\n)"


def indented(*lines: str) -> str:
    return indent("\n".join(filter(None, lines)), "  ")


def formula(text: str, columns: Iterable[str]) -> str:
    """A formula that pycare has read as R, on one line, with the backticks that R needs."""
    known, code, done = set(columns), "", 0
    for token, after in pairwise(tokenise(text)):
        word = token.text
        if token.kind == "quoted":
            word = name(word[1:-1] if word[1:-1] in known else unquote(word))
        elif after.text == "(":
            word = _HOMES.get(word, "") + word
        elif token.kind == "name" and after.text != "=" and word not in {*RESERVED, "."}:
            word = name(word) if word in known else word
        code += " " * (token.start > done) + word
        done = token.stop
    return code.strip()


def packages_in(code: str) -> list[str]:
    """Those that it calls, and that do not come with R."""
    named = re.findall(r"([\w.]+)::", _TEXT_OR_COMMENT.sub("", code))
    return [each for each in dict.fromkeys(named) if each not in ("base", "splines", "stats")]


def how_to_install(packages: list[str]) -> str:
    command = f"In R, run: install.packages({literal(packages)})"
    return command + f". {_OLDER_MUMIN}" * ("MuMIn" in packages)


def definitions_for(code: str) -> list[str]:
    """Those of our own R functions that it needs. Each stands after those that it calls."""
    needed: list[str] = []
    paragraphs = f"{source('functions.R')}\n{source('rc.R')}".strip().split("\n\n")
    calling = _TEXT_OR_COMMENT.sub("", code)
    for paragraph in reversed(paragraphs):
        for defined in re.findall(r"^(\w+) <- function", paragraph, re.MULTILINE):
            bracket = "" if "_" in defined else r"\("  # a plain word may also be a user's column
            if re.search(rf"(?<![\w.:]){defined}\b{bracket}", calling):
                needed.insert(0, paragraph)
                calling += _TEXT_OR_COMMENT.sub("", paragraph)
    return needed


def source(file: str) -> str:
    return files("pycare.rbridge").joinpath(file).read_text("utf-8")
