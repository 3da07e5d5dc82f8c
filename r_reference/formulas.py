"""A seeded writer of R formulas, and an awkward frame for them.

It draws from R's stream, which no release of numpy can change, so that the records stay valid.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pycare import RSeed

NUMBERS = ["a", "b", "yield", "`a b`", "a.b", "µg", "`2020`", "gappy", "lambda", "log", "`it's`"]
INTEGERS = ["k", "count"]
LOGICALS = ["flag", "maybe"]
# Each factor with two of its levels.
FACTORS = {"g": ("q", "r"), "`site name`": ("B", "a b"), "declared": ("z", "m"), "o": ("mid", "hi")}
FEW_COLUMNS = ["y", "a", "b", "g", "flag", "a b", "o"]

# What lm would fit: the response less the offset, then the columns. NULL if that is no model.
MODEL_IN_R = """function(text, data) {
  ns <- splines::ns
  bs <- splines::bs
  frame <- model.frame(as.formula(text, environment()), data, drop.unused.levels = TRUE)
  y <- as.numeric(model.response(frame))
  if (!is.null(model.offset(frame))) y <- y - model.offset(frame)
  m <- cbind(y, model.matrix(terms(frame), frame)[, -1, drop = FALSE])
  if (ncol(m) > 1 && all(is.finite(m)) && sd(y) > 0) m
}"""


def _patterns(text: str) -> list[str]:
    return [pattern.strip() for pattern in text.split(";")[:-1]]


# N stands for a number, K for an integer, L for a logical, X for a column of numbers without gaps,
# and F for a factor with the levels U and V. None holds NA itself: R takes a variable that does,
# and is named twice, for two variables.
_NUMERIC = _patterns("""
    N + N; N - N; N * N; N / (X + 1); -N; X^2; X^-0.5; -X^2; 2^-K; (N - N); K %% 3; -K %% 4;
    K %/% 2; X %% 1.37; 2 * K %% 3; X^2^0.5; N - -N; L + L; log(X); log(X, 2); log(X, base = 3);
    log2(X); log10(X); log1p(X); exp(-X); sqrt(X); abs(N - 5); sin(pi * N / 7); cos(N); round(X);
    round(X, 1); floor(X); pmin(N, 5); pmax(N, N, 3); pmin(gappy, N, na.rm = TRUE); X - mean(X);
    X / sd(X); N - mean(gappy, na.rm = T); ifelse(L, N, N); ifelse(L, N, 0); ifelse(L, 1L, K);
    ifelse(is.na(gappy), 0, gappy); as.numeric(L); as.integer(X);
    as.numeric(as.factor(declared)); as.numeric(factor(declared)); as.integer(o);
    as.numeric(factor(K)); N * L; log(X - 2); X / max(X); X - median(X);
    as.numeric(as.character(factor(K))); X ** 2; 1e-2 * N;
""")
_LOGICAL = _patterns("""
    N > 5; N <= N; K == 2; K != 1; X >= 4.5; !L; L & L; L | L; L | L & L; !L & L; !N > 5; (L);
    F == 'U'; F != "V"; F %in% c('U', 'V'); K %in% c(1, 3); K %in% 1:2; is.na(gappy);
    !is.na(maybe); o > 'lo'; o <= 'mid'; X + 1 > X * 2 - 4; flag == TRUE; log(X - 2) > 1;
    X > mean(X); maybe | F; maybe & T;
""")
_VARIABLES = _patterns("""
    I(N); I(N); I(N); I(L); I(L); log(X); sqrt(X); scale(X); scale(gappy);
    scale(X, scale = FALSE); scale(X, center = 3, scale = 2); scale(X, FALSE); poly(X, 2);
    poly(X, degree = 3); poly(X, 2, raw = TRUE); ns(X, 3); splines::ns(gappy, df = 2);
    ns(X, knots = c(4, 6)); ns(X, 3, Boundary.knots = c(2, 8)); bs(X, 4); bs(gappy);
    bs(X, df = 4, degree = 2); bs(X, knots = 5, degree = 1); factor(k); as.factor(g);
    factor(k, levels = c(3, 1, 2)); factor(k, labels = c('u', 'v', 'u', 'w')); ordered(k);
    factor(flag); factor(F); factor(o, ordered = FALSE); relevel(declared, 'm');
    ordered(g, levels = c('r', 'p', 'q')); relevel(factor(g), ref = 2); cut(X, 3);
    relevel(factor(k), ref = '2'); cut(X, c(0, 4, 6, Inf)); cut(k, 0:3, right = FALSE);
    cut(X, quantile(X), include.lowest = TRUE); cut(gappy, 2, labels = c('lo', 'hi'));
    cut(X, 3, labels = FALSE); cut(X, seq(0, 10, by = 5), ordered_result = TRUE);
    ifelse(X > 5, 'high', 'low'); is.na(gappy); (X > 5); as.character(k);
""")
_RESPONSES = _patterns("""
    y; y; y; log(y); y - N; log(y) - log(X); y^2; y / X; y > 5; -y; I(y + N); scale(y);
    y * L + y; sqrt(y) %% 1; (y - N) / 2;
""")
# T stands for a variable, and S for a smaller right side.
_SUMS = _patterns("""
    S + T; S + T; S + T:T; S + T * T; T:T + S; S + T / T; S + T %in% T; (T + T + T)^2;
    (T + T):T + S; S + T:T:T; S + T - T:T; S + 1; 0 + S + 1; S + offset(N); (T + T) / T;
    T * T * T; T * (T + T) + S; T / (T + T);
""")
_DOTS = _patterns("""
    . - {}; . + {}:{}; (. - {})^2; . * {}; .^2 - {}:{}; .;
""")


def awkward_frame(n: int = 60, seed: int = 1) -> pd.DataFrame:
    """Numbers, integers, logicals, text and factors, with gaps and with names that need quoting."""
    stream = RSeed(seed).stream()

    def drawn(values: Sequence[object]) -> list[object]:
        return [values[i] for i in stream.permutation(n) % len(values)]

    names = ["y", *(name.strip("`") for name in NUMBERS)]
    frame = pd.DataFrame(np.round(1 + 8 * stream.random((n, len(names))), 2), columns=names)
    frame.loc[[3, 17], "gappy"] = np.nan
    frame["k"], frame["count"] = drawn([0, 1, 2, 3]), pd.array(drawn(range(1, 30)), "Int64")
    frame["flag"], frame["maybe"] = drawn([True, False]), pd.array(drawn([True, False]), "boolean")
    frame["g"], frame["site name"] = drawn("pqr"), drawn(["a b", "B", "é"])
    frame["declared"] = pd.Categorical(drawn("zma"), ["unused", "z", "m", "a"])
    frame["o"] = pd.Categorical(drawn(["lo", "mid", "hi"]), ["lo", "mid", "hi"], ordered=True)
    for row, name in enumerate(["count", "maybe", "maybe", "site name", "declared"]):
        frame.loc[5 * row + 1, name] = None
    return frame


def write_formulas(count: int, seed: int) -> list[str]:
    writer = _Writer(seed)
    return [writer.formula() for _ in range(count)]


def data_for(formula: str, frame: pd.DataFrame) -> pd.DataFrame:
    """A dot stands for a few columns only, so that its interactions stay small."""
    has_dot = "~ ." in formula or "~ (." in formula
    return frame[FEW_COLUMNS] if has_dot else frame


class _Writer:
    def __init__(self, seed: int) -> None:
        self._stream = RSeed(seed).stream()

    def formula(self) -> str:
        if self._chance(0.08):
            column = [f"`{name}`" for name in FEW_COLUMNS[1:]]
            right = self._pick(_DOTS).format(self._pick(column), self._pick(column))
            return f"{self._pick(['y', 'log(y)', 'y - b'])} ~ {right}"
        # From a small pool, so that terms share variables, and margins are sometimes present.
        pool = [self._variable() for _ in range(4)]
        return f"{self._fill(self._pick(_RESPONSES), 1)} ~ {self._sum(pool, 2)}"

    def _sum(self, pool: list[str], depth: int) -> str:
        pieces = []
        for letter in self._pick(_SUMS) if depth else "T":
            if letter == "S":
                pieces.append(self._sum(pool, depth - 1))
            else:
                pieces.append(self._pick(pool) if letter == "T" else self._fill(letter, 1))
        return "".join(pieces)

    def _variable(self) -> str:
        if self._chance(0.45):
            return self._pick([*NUMBERS[:6], *INTEGERS, *LOGICALS, *FACTORS, *FACTORS])
        return self._fill(self._pick(_VARIABLES), 2)

    def _fill(self, pattern: str, depth: int) -> str:
        factor = self._pick(list(FACTORS))
        first, second = FACTORS[factor]
        is_false = pattern.endswith("| F")  # R's own F
        pieces = []
        for position, letter in enumerate(pattern):
            alone = not any(c.isalnum() for c in pattern[max(position - 1, 0) : position])
            alone &= not pattern[position + 1 : position + 2].isalpha()
            named = {"F": "F" if is_false else factor, "U": first, "V": second}
            if alone and letter in "NKLX":
                pieces.append(self._operand(letter, depth))
            else:
                pieces.append(named.get(letter, letter) if alone else letter)
        return "".join(pieces)

    def _operand(self, letter: str, depth: int) -> str:
        if letter in "NL" and depth and self._chance(0.8):
            inner = self._fill(self._pick(_NUMERIC if letter == "N" else _LOGICAL), depth - 1)
            # Without brackets, the operators of both patterns compete by their precedence.
            return inner if self._chance(0.5) else f"({inner})"
        complete = [name for name in NUMBERS if name != "gappy"]
        return self._pick({"N": NUMBERS, "K": INTEGERS, "L": LOGICALS, "X": complete}[letter])

    def _pick(self, options: Sequence[str]) -> str:
        return options[self._stream.integers(len(options), size=1)[0]]

    def _chance(self, probability: float) -> bool:
        return bool(self._stream.random(1)[0] < probability)
