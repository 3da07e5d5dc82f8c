"""Pins what users' programs can depend on. After an addition: python -m tests.test_public_api"""

import inspect
import re
from collections import Counter
from pathlib import Path

import pycare
from pycare.cli.arguments import build_parser

PINNED = Path(__file__).with_name("public_api.txt")
MODULES = [pycare, pycare.baselines, pycare.datasets, pycare.estimators, pycare.rbridge]


def _signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def _describe_class(path, cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("pycare")]
    if issubclass(cls, BaseException):
        yield f"{path} < {cls.__base__.__name__}"
        return
    # Results are made by the library; their constructors take only private fields.
    yield path if "(_" in _signature(cls) or cls is pycare.Summary else path + _signature(cls)
    for name in sorted({name for base in ours for name in vars(base) if name[0] != "_"}):
        if name.endswith("_request"):  # scikit-learn adds these
            continue
        member = getattr(cls, name)
        yield f"{path}.{name}" + (_signature(member) if callable(member) else "")


def public_api():
    for module in MODULES:
        for name in sorted(module.__all__):
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            if inspect.isclass(value):
                yield from _describe_class(path, value)
            else:
                yield path + (_signature(value) if callable(value) else "")
    for command, parser in build_parser()._subparsers._group_actions[0].choices.items():
        for action in parser._actions[1:]:
            choices = f" of {','.join(action.choices)}" if action.choices else ""
            yield f"$ pycare {command} {''.join(action.option_strings) or 'FILE'} = {action.default}{choices}"


def test_the_public_api_is_the_pinned_one():
    assert list(public_api()) == PINNED.read_text("utf-8").splitlines()


def test_no_keywords_are_swallowed():
    assert [line for line in public_api() if "**" in line] == []


def test_no_two_classes_share_a_name():
    sources = (path.read_text("utf-8") for path in Path(pycare.__file__).parent.rglob("*.py"))
    names = Counter(name for text in sources for name in re.findall(r"^class _*(\w+)", text, re.M))
    assert [name for name, count in names.items() if count > 1] == []


if __name__ == "__main__":
    PINNED.write_text("\n".join(public_api()) + "\n", "utf-8")
