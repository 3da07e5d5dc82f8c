"""Keeping users' text as text in a table's row, Markdown, spreadsheets and LaTeX."""

import re
import unicodedata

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


def _pairs(table: str) -> dict[str, str]:
    return {entry[0]: entry[1:] for entry in table.split()}


_TEXT_COMMANDS = _pairs(
    r"""\textbackslash ~textasciitilde ^textasciicircum <textless >textgreater |textbar
    ßss æae ÆAE œoe ŒOE øo ØO łl ŁL ıi °textdegree €texteuro £pounds ¥textyen §S ©copyright
    ®textregistered ‰textperthousand †dag …dots –textendash —textemdash ‘textquoteleft
    ’textquoteright “textquotedblleft ”textquotedblright ¿textquestiondown ¡textexclamdown"""
)
_MATH_COMMANDS = _pairs(
    """αalpha βbeta γgamma δdelta εvarepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi
    πpi ρrho ςvarsigma σsigma τtau υupsilon φvarphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda
    ΞXi ΠPi ΣSigma ΥUpsilon ΦPhi ΨPsi ΩOmega ∆Delta ≥geq ≤leq ≠neq ≈approx ±pm ×times ÷div ·cdot
    ∞infty √surd ∑Sigma ∂partial ∈in →rightarrow ←leftarrow ↔leftrightarrow ↑uparrow ↓downarrow"""
)
_SPELLINGS = (
    {character: "\\" + character for character in "&%$#_{}"}
    # After a row's closing \\, these would be read as its options.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {character: rf"\{name}{{}}" for character, name in _TEXT_COMMANDS.items()}
    | {character: rf"\ensuremath{{\{name}}}" for character, name in _MATH_COMMANDS.items()}
    # TeX has no commands for the Greek letters that look like Latin ones.
    | dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
    | {"−": r"\ensuremath{-}", "⁄": "/"}
)
_ACCENTS = _pairs(
    "\u0300` \u0301' \u0302^ \u0303~ \u0304= \u0306u \u0307. \u0308\" \u030ar \u030bH \u030cv "
    "\u0323d \u0326c \u0327c"
)
_SCRIPTS = {"<super>": "textsuperscript", "<sub>": "textsubscript"}


def latex_text(text: str) -> str:
    """A character that LaTeX's standard fonts lack is shown by its code, as [U+4E2D]."""
    return "".join(map(_spell, unicodedata.normalize("NFC", one_line(text))))


def _spell(character: str) -> str:
    if character in _SPELLINGS or character.isascii():
        return _SPELLINGS.get(character, character)
    form = unicodedata.decomposition(character).split()
    parts = [chr(int(code, 16)) for code in form if not code.startswith("<")]
    if len(parts) == 2 and parts[1] in _ACCENTS:
        return rf"\{_ACCENTS[parts[1]]}{{{_spell(parts[0])}}}"
    if form and form[0].startswith("<"):  # a variant of other characters, as ² is of 2
        plain = "".join(map(_spell, parts))
        return rf"\{_SCRIPTS[form[0]]}{{{plain}}}" if form[0] in _SCRIPTS else plain
    return f"{{[}}U+{ord(character):04X}{{]}}"
