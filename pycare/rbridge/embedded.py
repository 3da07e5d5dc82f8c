"""Starting R inside this process."""

import os
import shutil
import threading
from collections.abc import Callable
from functools import cache, wraps
from importlib.util import find_spec
from typing import Any, ParamSpec, TypeVar

from pycare.core.errors import BridgeError
from pycare.core.extras import install_command

_LIBRARY_PATH = "LD_LIBRARY_PATH"
_LOCK = threading.RLock()
_P = ParamSpec("_P")
_T = TypeVar("_T")


def exclusive(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Let one thread at a time run this or any other such function: R is not thread-safe."""

    @wraps(function)
    def locked(*arguments: _P.args, **named: _P.kwargs) -> _T:
        with _LOCK:
            return function(*arguments, **named)

    return locked


@cache
@exclusive
def robjects() -> Any:
    """rpy2's interface, with R started."""
    if not (os.environ.get("R_HOME") or shutil.which("R")):
        raise BridgeError(
            "R was not found: install it (on Debian, `apt install r-base`) or set R_HOME"
            + ("" if find_spec("rpy2") else f"; then, for rpy2, {install_command('r')}")
        )
    library_path = os.environ.get(_LIBRARY_PATH)
    try:
        import rpy2.robjects
    except Exception as error:  # a mismatch with R shows as all sorts of errors
        if isinstance(error, ModuleNotFoundError) and (error.name or "").startswith("rpy2"):
            raise BridgeError(f"this needs rpy2: {install_command('r')}") from error
        raise BridgeError(
            f"rpy2 cannot start the installed R ({error}). Build it for this R with `pip install "
            '--force-reinstall --no-cache-dir "rpy2==3.6.6" "rpy2-rinterface==3.6.5"`; later '
            "releases need a newer R than 4.2"
        ) from error
    finally:
        # rpy2 exports R's search path, with which a child Python can load the wrong libpython.
        os.environ.pop(_LIBRARY_PATH, None)
        if library_path is not None:
            os.environ[_LIBRARY_PATH] = library_path
    return rpy2.robjects


def call(function: str, *arguments: Any, **named: Any) -> Any:
    """A function of base R on R values, with no conversion whatever converter is active."""
    return robjects().rinterface.baseenv[function](*arguments, **named)
