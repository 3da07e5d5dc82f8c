"""Every case against R's recorded answer, and against R itself where it is installed."""

import dataclasses

import numpy as np
import pytest

import pycare
from r_reference import tables
from r_reference.cases import CASES, DIFFERENCES
from r_reference.harness import HERE


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


@each(CASES)
def test_agrees_with_the_record(case):
    assert case.outputs
    assert case.disagreements(case.recorded()) == []


@each(CASES)
def test_agrees_with_live_r(case, needs_r):
    needs_r(*case.packages)
    assert case.disagreements(case.run_in_r()) == []


@each(DIFFERENCES)
def test_where_we_differ_we_are_right(case):
    if case.check is None:
        assert isinstance(case.result, pycare.InputError)
        assert np.isfinite(case.recorded()["value"]).all()
    else:
        assert case.result == pytest.approx(case.check(case.inputs()), rel=case.tolerance, abs=0)
        assert case.disagreements(case.recorded())


# R breaks these ties by its rounding errors, so on some CPUs it may happen to be right.
@each([case for case in DIFFERENCES if case.name != "relimp-tied-ranks"])
def test_live_r_still_differs(case, needs_r):
    needs_r(*case.packages)
    assert case.disagreements(case.run_in_r())


def test_each_case_has_its_own_record_and_none_is_left_over():
    paths = [case.record_path for case in [*CASES, *DIFFERENCES]]
    assert sorted(paths) == sorted((HERE / "records").iterdir())


@pytest.mark.parametrize(
    "change", [{"r": "care::carscore(X, -y)"}, {"data": "swiss"}, {"name": "new"}]
)
def test_a_changed_case_has_no_valid_record(change):
    with pytest.raises(LookupError, match="r_reference.record"):
        dataclasses.replace(CASES[0], **change).recorded()


@pytest.mark.parametrize("spoil", [lambda v: v + 3e-10, lambda v: v * np.nan, lambda v: v[1:]])
def test_a_wrong_answer_is_noticed(spoil):
    answers = CASES[0].recorded()
    answers["scores"] = spoil(answers["scores"])
    (found,) = CASES[0].disagreements(answers)
    assert found.startswith("scores")


def test_the_manual_shows_the_current_tables():
    assert tables.PAGE.read_text("utf-8") == tables.generated_page()
