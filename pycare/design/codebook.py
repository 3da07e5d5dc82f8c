"""The names of the user's variables, and the display labels that came with them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from pycare.core.types import Data


@dataclass(frozen=True, eq=False)
class Codebook:
    labels: Mapping[str, str] = field(default_factory=dict)
    columns: pd.Index | None = None  # of a formula's data, whether the model uses them or not

    @classmethod
    def of(cls, labels: Mapping[str, str], frame: pd.DataFrame | None) -> "Codebook":
        if frame is None:
            return cls(labels)
        return cls({**carried_labels(frame), **labels}, frame.columns)


def carried_labels(*data: Data) -> dict[str, str]:
    """What pandas' frames and columns hold in ``attrs["labels"]``."""
    found = [
        each.attrs.get("labels") for each in data if isinstance(each, pd.DataFrame | pd.Series)
    ]
    books = [labels for labels in found if isinstance(labels, Mapping)]
    return {str(name): str(label) for book in books for name, label in book.items() if label}
