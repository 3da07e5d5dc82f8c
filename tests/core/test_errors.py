"""What a program can learn from an error without reading its text."""

import pickle

import numpy as np
import pytest

from pycare import CAR, InputError, LimitError, RelativeImportance


def test_an_error_needs_only_its_text():
    error = InputError("text")
    assert (str(error), error.reason, error.argument) == ("text", None, None)


def test_an_error_survives_pickling():
    error = pickle.loads(pickle.dumps(LimitError("text", reason="too_many_terms", argument="X")))
    assert type(error) is LimitError
    assert (str(error), error.reason, error.argument) == ("text", "too_many_terms", "X")


@pytest.mark.parametrize(
    ("call", "reason", "argument"),
    [
        (lambda y, X: CAR(y, X.assign(a=np.nan)), "missing_value", None),
        (lambda y, X: CAR(y, X.assign(a=np.inf)), None, None),
        (lambda y, X: CAR(y, X, missing="omit"), None, "missing"),
        (lambda y, X: RelativeImportance(y, X, always="zzz"), "unknown_column", "always"),
        (lambda y, X: RelativeImportance(y, X, always="Catolic"), "misspelt_column", "always"),
        (lambda y, X: CAR.from_formula("Catholic ~ log(a)", X.assign(a="u")), "not_numeric", None),
    ],
)
def test_reasons_and_arguments(swiss, call, reason, argument):
    with pytest.raises(InputError) as caught:
        call(swiss["Fertility"], swiss.drop(columns="Fertility"))
    assert (caught.value.reason, caught.value.argument) == (reason, argument)
