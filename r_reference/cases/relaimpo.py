"""relaimpo's metrics and bootstrap."""

from typing import Any

from pycare import RSeed, boot_relimp, booteval_relimp, calc_relimp
from r_reference.harness import Case

ALL = ["lmg", "last", "first", "betasq", "pratt", "genizi", "car"]


def _in_r(value: Any) -> str:
    if isinstance(value, list):
        return f"{'list' if isinstance(value[0], list) else 'c'}({', '.join(map(_in_r, value))})"
    return f'"{value}"' if isinstance(value, str) else str(value).upper()


def _options(options: dict[str, Any]) -> str:
    return "".join(f", {name} = {_in_r(value)}" for name, value in options.items())


def _model(formula: str, weighted: bool) -> str:
    return f"lm({formula}, type.convert(d, as.is = FALSE){', weights = w' * weighted})"


def _estimate(name: str, data: str, formula: str, weighted: bool = False, **options: Any) -> Case:
    return Case(
        f"relimp-{name}",
        data,
        f"relaimpo::calc.relimp({_model(formula, weighted)}{_options(options)}, diff = TRUE)",
        lambda i: calc_relimp(formula, i.d, weights=i.w if weighted else None, **options),
    )


def _bootstrap(
    name: str, data: str, formula: str, bty: str, weighted: bool = False, **options: Any
) -> Case:
    return Case(
        f"boot-{name}",
        data,
        f"set.seed(1); run <- relaimpo::boot.relimp({_model(formula, weighted)}, b = 70{_options(options)})\n"
        f'relaimpo::booteval.relimp(run, bty = "{bty}", level = c(0.8, 0.95))',
        lambda i: booteval_relimp(
            boot_relimp(
                formula, i.d, b=70, rng=RSeed(1), weights=i.w if weighted else None, **options
            ),
            bty=bty,
            level=[0.8, 0.95],
        ),
    )


_THREE = "Fertility ~ Agriculture + Education + Catholic"

CASES = [
    _estimate("swiss", "swiss", "Fertility ~ .", type=ALL),
    _estimate("diabetes", "diabetes", "progression ~ .", type=ALL),
    _estimate("rela", "tall", "y ~ .", type=ALL, rela=True),
    _estimate("weighted", "tall", "y ~ .", weighted=True, type=ALL),
    _estimate("always", "tall", "y ~ .", type=ALL[:5], always=["x2", "x5"]),
    _estimate("groups", "tall", "y ~ .", type=ALL[:3], groups=[["x5", "x2"], ["x1", "x6"]]),
    _estimate("factors", "factors", "y ~ a + f + h + b + g", type=ALL[:3]),
    _estimate("two-level-factor", "factors", "y ~ a + h + b", type=ALL),
    _estimate(
        "everything",
        "factors",
        "y ~ .",
        True,
        type=ALL[:3],
        groups=[["a", "f"]],
        always="g",
        rela=True,
    ),
    _estimate("interaction", "interaction-with-always", "y ~ a*g + b"),
    _estimate("shared-interactions", "factors", "y ~ a*f + a*b + c"),
    _estimate("triangle", "factors", "y ~ (a + b + h)^2", weighted=True),
    _estimate("parents-always", "factors", "y ~ a*b + c + h", always=["a", "b"]),
    _estimate("text-factor", "text-factor", "y ~ f + a + b"),
    Case(
        "relimp-covariance",
        "swiss",
        f"relaimpo::calc.relimp(cov(d), type = {_in_r(ALL)}, diff = TRUE)",
        lambda i: calc_relimp(i.d.cov(), type=ALL),
    ),
    Case(
        "relimp-incomplete",
        "integer-na",
        "relaimpo::calc.relimp(d, diff = TRUE)",
        lambda i: calc_relimp(i.d),
    ),
    *(_bootstrap(bty, "swiss", _THREE, bty) for bty in ("perc", "basic", "norm", "bca")),
    _bootstrap("metrics", "swiss", _THREE, "perc", type=ALL, rela=True),
    _bootstrap("fixed", "swiss", _THREE, "bca", fixed=True),
    _bootstrap("weighted", "swiss", _THREE, "bca", weighted=True),
    _bootstrap("groups", "factors", "y ~ a + b + c + f", "basic", groups=[["a", "c"]], always="b"),
    _bootstrap("interaction", "factors", "y ~ a*h", "perc"),
]
