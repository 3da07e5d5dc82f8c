"""Display labels, which stand for the names of columns and terms in tables and plots."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os.path import commonprefix
from typing import Any

from pycare.core.errors import InputError, listing
from pycare.core.options import did_you_mean
from pycare.design.schema import Schema

GivenLabels = Mapping[Any, str] | None

# A factor's level, and text in quotes, may be spelt like a variable without being one.
_LITERAL = r"""\[[^\]]*\]|"[^"]*"|'[^']*'"""

# A stem ends with a mark that leads on to the rest, or else it has at least three whole words.
_STEM_ENDS = (r".{10,}(?:[:?…]|\.\.\.|\s[-\N{EN DASH}\N{EM DASH}])\s+", r"(?:\S+\s+){3,}")


@dataclass(frozen=True, eq=False)
class Names:
    """What a result may show: the names in its schemas, and others such as those of groups."""

    schemas: Sequence[Schema] = ()
    others: Iterable[object] = ()

    @classmethod
    def joined(cls, parts: Sequence["Names"]) -> "Names":
        schemas = [schema for part in parts for schema in part.schemas]
        return cls(schemas, [name for part in parts for name in part.others])

    @property
    def carried(self) -> dict[str, str]:
        books = [schema.labels for schema in reversed(self.schemas)]
        return {name: label for book in books for name, label in book.items()}

    @cached_property
    def _models(self) -> list[Schema]:
        return [*self.schemas, *(each.covariates for each in self.schemas if each.covariates)]

    @cached_property
    def used(self) -> set[str]:
        """The responses, and the variables as the terms spell them, such as log(x)."""
        names = {str(schema.endog_name) for schema in self.schemas} | set(map(str, self.others))
        return names.union(*map(_variables, self._models))

    @cached_property
    def whole(self) -> set[str]:
        """The names that are not made from others."""
        coded = [schema for schema in self.schemas if schema.is_coded]
        terms = {str(term.name) for schema in coded for term in schema.terms}
        names = set(map(str, self.others)) - terms
        for schema in self.schemas:
            columns = schema.variables
            names |= Names([schema]).used if columns is None else set(map(str, columns))
        return names

    def check(self, keys: Iterable[str]) -> None:
        unknown = [key for key in keys if key not in self.whole and key not in self.used]
        if not unknown:
            return
        known = self.whole | self.used | self.carried.keys()
        for schema in self._models:
            known |= {*map(str, schema.names), *(str(term.name) for term in schema.terms)}
        for key in unknown:
            if key not in known:
                raise InputError(
                    f"labels: there is no column or term {listing([key])}"
                    + did_you_mean(key, sorted(known)),
                    argument="labels",
                )


def _variables(schema: Schema) -> set[str]:
    if not schema.is_coded:
        return set(map(str, schema.names))
    return {str(variable) for term in schema.terms for variable in term.variables}


@dataclass(frozen=True, eq=False)
class Labeller:
    """Called with a name, it returns the text to show."""

    names: Names = field(default_factory=Names)
    labels: Mapping[str, str] = field(default_factory=dict)
    stem: str = ""  # what was cut from the start of the labels, to be shown once

    @classmethod
    def of(cls, names: Names, given: GivenLabels) -> "Labeller":
        """The labels that the data carried, and over them those given."""
        if given is not None and not hasattr(given, "items"):
            raise InputError(
                f"labels must be a dict from names to labels, not {type(given).__name__}",
                argument="labels",
            )
        chosen = {} if given is None else {str(name): text for name, text in given.items()}
        for name, text in chosen.items():
            if not isinstance(text, str):
                raise InputError(
                    f"labels: the label of {name!r} must be text, not {text!r}", argument="labels"
                )
        names.check(chosen)
        labels = {name: text for name, text in (names.carried | chosen).items() if text.strip()}
        uses = Counter(text for name, text in labels.items() if name in names.used)
        # Two rows with one label could not be told apart.
        apart = {name: f"{text} ({name})" for name, text in labels.items() if uses[text] > 1}
        return cls(names, labels | apart)

    def __call__(self, name: object) -> str:
        text = str(name)
        if text in self.labels or not self.labels or text in self.names.whole:
            return self.labels.get(text, text)
        return self._inside(text)

    def without_stem(self, names: Iterable[object]) -> "Labeller":
        """For a list of these names, without the words that all their labels start with."""
        texts = {str(name): self(name) for name in names}
        labels = [text for name, text in texts.items() if text != name]
        # A survey's export may have the questions themselves for the names of its columns.
        stem = _stem_of(labels or [name for name in texts if " " in name])
        if not stem:
            return self
        # Among rows that have no label, the dots show which rows continue the stem.
        dots = "" if all(text.startswith(stem) for text in texts.values()) else "… "
        short = {k: dots + v.replace(stem, "") for k, v in texts.items() if v.startswith(stem)}
        heading = stem.rstrip() if stem.rstrip()[-1] in ":?…." else f"{stem.rstrip()} …"
        return replace(self, labels={**self.labels, **short}, stem=heading)

    def _inside(self, text: str) -> str:
        """Label the variables in the name of a dummy, a function's value or an interaction."""
        parts = [part for part in (*self.labels, *self.names.whole) if part and part in text]
        if not parts:
            return text
        choices = "|".join(map(re.escape, sorted(parts, key=len, reverse=True)))
        pattern = rf"(?<![\w.])`?({choices})`?(?![\w.(])|{_LITERAL}"
        return re.sub(pattern, lambda found: self.labels.get(found[1], found[0]), text)

    def in_sentence(self, sentence: str) -> str:
        """Label the names that a note quotes."""
        if not self.labels:
            return sentence
        return re.sub(r"(?<!\w)'([^']+)'(?!\w)", lambda found: f"'{self(found[1])}'", sentence)


def _stem_of(texts: list[str]) -> str:
    if len(set(texts)) < 2:
        return ""
    shared = commonprefix([text.rstrip() for text in texts])  # noqa: RUF071
    matches = (re.match(pattern, shared, re.DOTALL) for pattern in _STEM_ENDS)
    return next((found[0] for found in matches if found), "")
