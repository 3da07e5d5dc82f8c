"""The generalised linear models that --family offers."""

from dataclasses import dataclass
from typing import Any

from pycare import RelativeImportance
from pycare.core.types import Data
from pycare.design.data import design_from_data
from pycare.design.design import Design
from pycare.design.formula import design_from_formula
from pycare.importance.families import Family
from pycare.importance.fitted import LinearFit
from pycare.importance.glm import generalised
from pycare.importance.players import Groups, Labels


@dataclass(frozen=True)
class _GLM:
    """Takes the arguments of `RelativeImportance` and of its `from_formula`."""

    family: Family

    def __call__(
        self, y: Data, x: Data, *, always: Labels, groups: Groups, **rows: Any
    ) -> RelativeImportance:
        design = design_from_data(y, x, factors="any", response="generalised", **rows)
        return self._model(design, always, groups)

    def from_formula(
        self, formula: str, data: Data, *, always: Labels, groups: Groups, **rows: Any
    ) -> RelativeImportance:
        design = design_from_formula(formula, data, response="generalised", **rows)
        return self._model(design, always, groups)

    def _model(self, design: Design, always: Labels, groups: Groups) -> RelativeImportance:
        fit = LinearFit(generalised(design, self.family))
        return RelativeImportance.from_results(fit, always=always, groups=groups)


FAMILIES = {
    "gaussian": RelativeImportance,
    "binomial": _GLM(Family("binomial", "logit")),
    "poisson": _GLM(Family("Poisson", "log")),
    "gamma": _GLM(Family("gamma", "log")),
}
