"""Every public name has a docstring that lists its arguments and says what it returns."""

import inspect
import re

import pytest

import pycare
from tests.test_public_api import MODULES


def sections(docstring):
    """The text under each NumPy-style heading."""
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def listed(section):
    entries = re.findall(r"^\S[^:\n]*", section, flags=re.MULTILINE)
    return sorted(name.strip(" *") for entry in entries for name in entry.split(","))


def arguments(value):
    if not callable(value):  # a property
        return []
    return sorted(name for name in inspect.signature(value).parameters if name != "self")


def is_made_by_users(cls):
    """The library itself makes results and summaries, and raises errors."""
    if issubclass(cls, BaseException) or cls is pycare.Summary:
        return False
    return not any(name.startswith("_") for name in arguments(cls))


def faults(value, *, entry_point):
    docstring = inspect.cleandoc(value.__doc__ or "")
    if not docstring:
        return ["no docstring"]
    is_class = inspect.isclass(value)
    if is_class and not is_made_by_users(value):
        return []
    found, taken = sections(docstring), arguments(value)
    needed = ["Examples", "References"] if entry_point else []
    if not is_class and (taken or entry_point):
        needed.append("Returns")
    problems = [f"no {heading}" for heading in needed if not found.get(heading, "").strip()]
    if listed(found.get("Parameters", "")) != taken:
        problems.append(f"Parameters must list exactly {taken}")
    if "Examples" in found and ">>>" not in found["Examples"]:
        problems.append("no example that runs")
    return problems


def methods(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("pycare")]
    for name in sorted({name for base in ours for name in vars(base) if name[0] != "_"}):
        member = getattr(cls, name)
        is_code = inspect.isroutine(member) or isinstance(member, property)
        if is_code and not name.endswith("_request"):  # scikit-learn adds these
            yield name, member


def public_names():
    for module in MODULES:
        for name in sorted(module.__all__):
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            if inspect.isclass(value):
                is_model = hasattr(value, "fit") and is_made_by_users(value)
                yield pytest.param(value, is_model, id=path)
                for method, member in methods(value):
                    yield pytest.param(member, False, id=f"{path}.{method}")
            elif callable(value):
                yield pytest.param(value, True, id=path)


@pytest.mark.parametrize(("value", "entry_point"), list(public_names()))
def test_a_public_name_is_documented(value, entry_point):
    assert faults(value, entry_point=entry_point) == []


def test_the_rule_finds_each_fault():
    def renamed(x, size):
        """Its argument was once called k.

        Parameters
        ----------
        x, k
            The values, and how many.
        """

    assert faults(lambda: None, entry_point=False) == ["no docstring"]
    assert faults(renamed, entry_point=True) == [
        "no Examples",
        "no References",
        "no Returns",
        "Parameters must list exactly ['size', 'x']",
    ]
