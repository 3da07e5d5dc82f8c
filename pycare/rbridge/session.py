"""Running our R code on users' data."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from pycare.core.errors import BridgeError
from pycare.rbridge.embedded import call, exclusive, robjects
from pycare.rbridge.values import as_r

# The code sees only its inputs, R's own packages and R's default settings. The user's settings
# and random stream are put back afterwards.
_RUNNER = """function(code, inputs, unmask) {
  seed <- globalenv()$.Random.seed
  generator <- RNGkind()
  settings <- options(
    contrasts = c(unordered = "contr.treatment", ordered = "contr.poly"), na.action = "na.omit",
    OutDec = ".", digits = 7, scipen = 0, warn = 0, matprod = "default", boot.parallel = "no"
  )
  on.exit({
    suppressWarnings({
      RNGkind(generator[1], generator[2], generator[3])
      rm(".Random.seed", envir = globalenv())
    })
    if (!is.null(seed)) assign(".Random.seed", seed, globalenv())
    options(settings)
  })
  RNGkind("default", "default", "default")
  if (unmask) {
    # relaimpo does not import all it uses, and would find a user's `var` before R's own.
    masks <- Filter(function(name) {
      exists(name, parent.env(globalenv()), mode = "function") &&
        !bindingIsActive(name, globalenv()) && !bindingIsLocked(name, globalenv()) &&
        is.function(globalenv()[[name]])
    }, ls(globalenv()))
    hidden <- mget(masks, globalenv())
    on.exit(list2env(hidden, globalenv()), add = TRUE)
    rm(list = masks, envir = globalenv())
  }
  scope <- list2env(inputs, parent = as.environment("package:stats"))
  code <- parse(text = code)
  tryCatch({
    utils::capture.output(suppressMessages(suppressWarnings(value <- eval(code, scope))))
    list(value, NULL)
  }, error = function(e) list(NULL, enc2utf8(conditionMessage(e))))
}"""


class RFailedError(BridgeError):
    """R ran, and stopped with this message."""


@exclusive
def evaluate(
    code: str, inputs: Mapping[str, Any] | None = None, packages: Iterable[str] = ()
) -> Any:
    """The value of our own R code. Whatever comes from a user must be in `inputs`."""
    packages = list(packages)
    absent = missing_packages(packages)
    if absent:
        names = ", ".join(f'"{name}"' for name in absent)
        raise BridgeError(
            f"R lacks {', '.join(absent)}: run `Rscript -e 'install.packages(c({names}))'`"
        )
    value, failure = _runner()(as_r(code), as_r(dict(inputs or {})), as_r(bool(packages)))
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
