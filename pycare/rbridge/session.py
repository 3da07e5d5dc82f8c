"""Running our R code on users' data."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from pycare.core.errors import BridgeError
from pycare.rbridge.embedded import call, robjects
from pycare.rbridge.values import as_r

# The code sees only its inputs and R's own packages, and leaves the user's random stream alone.
_RUNNER = """function(code, inputs) {
  seed <- globalenv()$.Random.seed
  on.exit({
    suppressWarnings(rm(".Random.seed", envir = globalenv()))
    if (!is.null(seed)) assign(".Random.seed", seed, globalenv())
  })
  RNGkind("default", "default", "default")
  scope <- list2env(inputs, parent = as.environment("package:stats"))
  code <- parse(text = code)
  tryCatch({
    utils::capture.output(suppressMessages(suppressWarnings(value <- eval(code, scope))))
    list(value, NULL)
  }, error = function(e) list(NULL, enc2utf8(conditionMessage(e))))
}"""


class RFailedError(BridgeError):
    """R ran, and stopped with this message."""


def evaluate(
    code: str, inputs: Mapping[str, Any] | None = None, packages: Iterable[str] = ()
) -> Any:
    """The value of our own R code. Whatever comes from a user must be in `inputs`."""
    absent = missing_packages(packages)
    if absent:
        names = ", ".join(f'"{name}"' for name in absent)
        raise BridgeError(
            f"R lacks {', '.join(absent)}: run `Rscript -e 'install.packages(c({names}))'`"
        )
    value, failure = _runner()(as_r(code), as_r(dict(inputs or {})))
    if len(failure or ()):
        raise RFailedError(" ".join(failure[0].split()))
    return value


def missing_packages(packages: Iterable[str]) -> list[str]:
    code = "requireNamespace(name, quietly = TRUE)"
    return [name for name in packages if not evaluate(code, {"name": name})[0]]


def versions(packages: Iterable[str]) -> dict[str, str]:
    code = "utils::packageDescription(name)$Version"
    found = {name: evaluate(code, {"name": name})[0] for name in packages}
    return {"R": evaluate("as.character(getRversion())")[0], **found}


@cache
def _runner() -> Any:
    return call("eval", robjects().rinterface.parse(_RUNNER), robjects().rinterface.baseenv)
