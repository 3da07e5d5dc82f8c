"""The manual: uv run --all-groups --all-extras sphinx-build -W vignettes vignettes/_build"""

from pycare import BridgeError, __version__
from pycare.rbridge.session import missing_packages

project, release = "pycare", __version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
default_role = "code"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
# Members inherited from these, which are not ours, stay out of the reference.
_FOREIGN = [
    "object",
    "BaseEstimator",
    "ClassifierMixin",
    "RegressorMixin",
    "SelectorMixin",
    "TransformerMixin",
    "_MetadataRequester",
    "_SetOutputMixin",
    "BaseException",
]
autodoc_default_options = {
    "members": True,
    "inherited-members": ",".join(_FOREIGN),
    "exclude-members": "set_score_request",
}
autodoc_typehints = "none"
napoleon_use_ivar = True

_NEEDS = {"slides.ipynb": ["care"], "porting-from-r.ipynb": ["care", "relaimpo"]}


def _can_run(packages: list[str]) -> bool:
    try:
        return not missing_packages(packages)
    except BridgeError:
        return False


# Every vignette runs again; one whose R packages are absent shows its stored outputs.
nb_execution_mode = "force"
nb_execution_excludepatterns = [name for name, needs in _NEEDS.items() if not _can_run(needs)]
nb_execution_raise_on_error = True
nb_execution_timeout = 900
print("Vignettes not executed, for want of R packages:", nb_execution_excludepatterns or "none")
