"""The slots and arguments that relaimpo's users type."""

import numpy as np
import pytest

from pycare import InputError, RSeed, boot_relimp, booteval_relimp, calc_relimp
from pycare.datasets import load_swiss
from pycare.rbridge.relaimpo import interval_slots
from pycare.rbridge.session import evaluate
from pycare.report.results import estimate_of
from tests.helpers import assert_close, assert_same_table


@pytest.fixture(scope="module")
def evaluated():
    boot = boot_relimp(load_swiss(), b=50, type=["lmg", "last"], rng=RSeed(1))
    return booteval_relimp(boot, level=[0.8, 0.9], bty="basic")


def test_the_slots_are_those_of_the_parity_cases(evaluated):
    for slot, expected in interval_slots(estimate_of(evaluated)).items():
        assert_close(getattr(evaluated, slot.replace(".", "_")), expected)
    assert list(evaluated.lmg_lower.index) == [0.8, 0.9]
    assert evaluated.namen == ["Fertility", *evaluated.lmg_boot.columns]
    assert not hasattr(evaluated, "car_lower")


def test_the_slots_have_the_values_and_shapes_of_r(needs_r, evaluated):
    needs_r("relaimpo")
    slots = list(interval_slots(estimate_of(evaluated)))
    code = f"""
        set.seed(1)
        run <- relaimpo::boot.relimp(datasets::swiss, b = 50, type = c("lmg", "last"))
        fit <- relaimpo::booteval.relimp(run, level = c(0.8, 0.9), bty = "basic")
        unlist(lapply(c{tuple(slots)}, function(s) c(dim(slot(fit, s)), slot(fit, s))))
    """
    ours = [getattr(evaluated, slot.replace(".", "_")).to_numpy() for slot in slots]
    flat = np.concatenate([[*each.shape, *each.ravel("F")] for each in ours])
    assert_close(flat, list(evaluate(code)))


@pytest.mark.parametrize("function", [calc_relimp, boot_relimp])
def test_the_formula_can_be_named(function):
    swiss, formula = load_swiss(), "Fertility ~ Education + Catholic"
    assert_same_table(
        function(formula=formula, data=swiss).importance, function(formula, swiss).importance
    )
    with pytest.raises(InputError, match="give the model once"):
        function(swiss, formula=formula)


def test_an_argument_of_booteval_is_sent_there_and_a_typo_is_refused():
    with pytest.raises(InputError, match="bty is an argument of booteval_relimp"):
        boot_relimp(load_swiss(), bty="perc")
    with pytest.raises(TypeError, match="btty"):
        boot_relimp(load_swiss(), btty="perc")
