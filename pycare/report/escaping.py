"""Keeping users' text as text in LaTeX and in spreadsheets."""

import re

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After a row's closing \\, these would be read as its options.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "²": r"\textsuperscript{2}",
        "\n": " ",
    }
)
_NUMBER = re.compile(r"[-+]?(\d[\d,]*\.?\d*|\.\d+)(e[-+]?\d+)?%?|-inf")


def latex_text(text: str) -> str:
    return text.translate(_LATEX)


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    runs = text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
    return "'" + text if runs and not _NUMBER.fullmatch(text) else text
