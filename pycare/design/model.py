"""The base of the model classes."""

from typing import Self

from pycare.design.design import Design


class Model:
    def __init__(self, design: Design) -> None:
        self._design = design

    @classmethod
    def _of(cls, design: Design) -> Self:
        """For the constructors that make their design in another way than ``__init__``."""
        model = cls.__new__(cls)
        Model.__init__(model, design)
        return model

    def __repr__(self) -> str:
        n, p = self._design.exog.shape
        return f"<{type(self).__name__} of {self._design.endog_name}: {n} rows, {p} columns>"
