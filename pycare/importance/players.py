"""From a model's terms, `groups` and `always` to the labelled players of a game."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_integer, is_integer_dtype, is_list_like

from pycare.core.errors import InputError, listing
from pycare.core.options import as_list, locate
from pycare.core.types import IntArray
from pycare.design.coding import Term
from pycare.games.value import Game

Labels: TypeAlias = Hashable | Iterable[Hashable]
Groups: TypeAlias = Mapping[Hashable, Labels] | Iterable[Labels]


@dataclass(frozen=True, eq=False)
class Players(Game):
    """A game whose players are terms of a model, or groups of terms."""

    labels: pd.Index
    columns: tuple[tuple[int, ...], ...]  # each player's, as positions in X
    always: tuple[int, ...]  # columns in every model
    hierarchy: bool = True  # False if interactions were freed from their main effects

    def without_hierarchy(self) -> "Players":
        return replace(self, parents=((),) * len(self), hierarchy=False) if self.bound else self

    @cached_property
    def widths(self) -> IntArray:
        return np.array([len(columns) for columns in self.columns])

    @cached_property
    def positions(self) -> IntArray:
        """The columns of X that are shared out, player by player."""
        return np.concatenate(self.columns)

    @cached_property
    def owners(self) -> IntArray:
        """The player of each of those columns."""
        return np.repeat(np.arange(len(self)), self.widths)

    def cost(self, player: int) -> int:
        return len(self.columns[player])


def players_of(terms: Sequence[Term], always: Labels | None, groups: Groups | None) -> Players:
    """In R's order: the groups, then terms of several columns, then single columns."""
    names = [term.name for term in terms]
    fixed = [] if always is None else _locate(names, always, "always")
    members = {
        name: _locate(names, labels, f"group {name!r}")
        for name, labels in named_groups(groups).items()
    }
    _check_disjoint(names, fixed, members)
    if not isinstance(groups, Mapping):  # as in R, an unnamed group of one is no group
        members = {name: group for name, group in members.items() if len(group) > 1}
    taken = set(fixed).union(*members.values())
    rest = sorted(set(range(len(terms))) - taken, key=lambda i: (len(terms[i].columns) == 1, i))
    labels = pd.Index([*members, *(names[i] for i in rest)], name="term", tupleize_cols=False)
    if labels.empty:
        raise InputError("every term is in always, so there is nothing to share")
    if not labels.is_unique:
        raise InputError(f"group {listing(labels[labels.duplicated()])} has the name of a term")

    teams = [[terms[i] for i in team] for team in [*members.values(), *([i] for i in rest)]]
    columns = tuple(tuple(j for term in team for j in term.columns) for team in teams)
    fixed_columns = tuple(j for i in fixed for j in terms[i].columns)
    players = Players(_parents(teams), labels, columns, fixed_columns)
    try:
        players.bound  # noqa: B018
    except CycleError as error:
        raise InputError(
            f"no ordering is admissible: each of {listing(labels[error.args[1][1:]])} holds an "
            "interaction whose main effect is in another"
        ) from error
    return players


def named_groups(groups: Groups | None) -> dict[Hashable, Labels]:
    """A list of groups gets R's names G1, G2, ...; a flat list of labels is one group."""
    if groups is None or isinstance(groups, Mapping):
        return dict(groups or {})
    entries = as_list(groups)
    if entries and not any(map(is_list_like, entries)):
        entries = [entries]
    return {f"G{number}": entry for number, entry in enumerate(entries, 1)}


def _locate(names: list[Hashable], labels: Labels, what: str) -> list[int]:
    is_one = isinstance(labels, tuple) and labels in names
    keys, index = [labels] if is_one else as_list(labels), pd.Index(names, tupleize_cols=False)
    if not is_integer_dtype(index) and any(is_integer(key) and key not in index for key in keys):
        raise InputError(
            f"{what} takes labels, not positions: R counts the response as column 1, so a copied "
            "number would mean another column"
        )
    return locate(index, keys, what, positions=False).tolist()


def _check_disjoint(
    names: list[Hashable], fixed: list[int], members: Mapping[Hashable, list[int]]
) -> None:
    homes = dict.fromkeys(fixed, "always")
    for name, group in members.items():
        if not group:
            raise InputError(f"group {name!r} is empty")
        for i in group:
            if i in homes:
                raise InputError(f"{listing([names[i]])} is in both {homes[i]} and group {name!r}")
            homes[i] = f"group {name!r}"


def _parents(teams: list[list[Term]]) -> tuple[tuple[int, ...], ...]:
    """An interaction follows every term whose variables are some of its own."""

    def leads(parent: list[Term], interactions: list[Term]) -> bool:
        return any({*a.variables} < {*b.variables} for a in parent for b in interactions)

    found = []
    for team in teams:
        interactions = [term for term in team if len(term.variables) > 1]
        others = enumerate(teams if interactions else [])
        found.append(tuple(j for j, t in others if t is not team and leads(t, interactions)))
    return tuple(found)
