"""The one list of parity cases, and the list of deliberate differences from R."""

from r_reference.cases import care, corpcor, fdrtool, formulas, rc, relaimpo
from r_reference.cases.differences import DIFFERENCES

CASES = [*care.CASES, *corpcor.CASES, *fdrtool.CASES, *relaimpo.CASES, *rc.CASES, *formulas.CASES]

__all__ = ["CASES", "DIFFERENCES"]
