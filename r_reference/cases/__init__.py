"""The one list of parity cases, and the list of deliberate differences from R."""

from r_reference.cases import (
    care,
    corpcor,
    differences,
    dominance,
    fdrtool,
    formulas,
    genenet,
    measures,
    mixed,
    rc,
    relaimpo,
    sda,
)

CASES = [*care.CASES, *corpcor.CASES, *fdrtool.CASES, *relaimpo.CASES, *rc.CASES, *formulas.CASES]
CASES += [*measures.CASES, *mixed.CASES, *dominance.CASES]
DIFFERENCES = [*differences.DIFFERENCES, *measures.DIFFERENCES, *dominance.DIFFERENCES]
CASES += [*sda.CASES, *genenet.CASES]
DIFFERENCES += [*sda.DIFFERENCES, *genenet.DIFFERENCES]

__all__ = ["CASES", "DIFFERENCES"]
