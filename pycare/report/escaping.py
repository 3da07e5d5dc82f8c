"""Keeping users' text as text in a table's row, in Markdown and in spreadsheets."""

import re

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_NUMBER = re.compile(r"[-+]?(\d[\d,]*\.?\d*|\.\d+)(e[-+]?\d+)?%?|-inf")
# An underscore inside a word is no markup, and a colon or a dot is one only in a web address.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$^@#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def one_line(text: str) -> str:
    """The text with a space for each line break or other control character."""
    return _CONTROLS.sub(" ", text)


def markdown_text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    runs = text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
    return "'" + text if runs and not _NUMBER.fullmatch(text) else text
