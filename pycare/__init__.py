"""CAR and CAT scores, relative importance and causal selection, checked against R."""

from importlib import import_module
from types import ModuleType

from pycare import baselines, datasets, rbridge
from pycare.car.model import CAR, MultiCAR
from pycare.car.multi_results import MultiCARResults
from pycare.car.regression_results import RefitResults, SLMResults
from pycare.car.results import CARResults, Selection
from pycare.cat.model import CAT
from pycare.cat.results import CATResults, CATSelection, DiscriminantResults
from pycare.causal.model import RC, causal_criterion
from pycare.causal.results import CriterionResults, RCResults
from pycare.core.errors import (
    AssumptionWarning,
    BridgeError,
    ConstantColumnWarning,
    DataUnavailableError,
    FdrWarning,
    InputError,
    LimitError,
    MissingDataWarning,
    PycareWarning,
    RankWarning,
    ReadingNote,
    ResamplingWarning,
    ShrinkageWarning,
)
from pycare.design.responses import Surv, normal_scores
from pycare.fdr.results import FdrResults
from pycare.files.reading import read_table
from pycare.importance.bootstrap_results import BootstrapResults, PooledResults
from pycare.importance.dominance import CommonalityResults, DominanceResults
from pycare.importance.model import RelativeImportance
from pycare.importance.results import RelativeImportanceResults
from pycare.network.model import PartialCorrelations
from pycare.network.results import NetworkResults
from pycare.report.summary import Summary
from pycare.resampling.streams import RSeed
from pycare.rstyle.care import carscore, make_predlist, slm
from pycare.rstyle.corpcor import (
    cor_shrink,
    cov_shrink,
    crossprod_powcor_shrink,
    estimate_lambda,
    estimate_lambda_var,
    invcor_shrink,
    invcov_shrink,
    pcor_shrink,
    powcor_shrink,
    var_shrink,
)
from pycare.rstyle.fdrtool import dcor0, fdrtool, hc_score, hc_thresh, pcor0, qcor0
from pycare.rstyle.genenet import extract_network, ggm_estimate_pcor, network_test_edges
from pycare.rstyle.relaimpo import boot_relimp, booteval_relimp, calc_relimp, mianalyze_relimp
from pycare.rstyle.relimp_results import BootEvalResults, RelimpResults
from pycare.rstyle.sda import SDARanking, SDAResults, catscore, centroids, sda, sda_ranking
from pycare.segments.results import SegmentResults, side_by_side
from pycare.selection.crossval import CrossValidationResults
from pycare.selection.stability import StabilityResults

__version__ = "0.1.0"
__all__ = [
    "CAR",
    "CAT",
    "RC",
    "AssumptionWarning",
    "BootEvalResults",
    "BootstrapResults",
    "BridgeError",
    "CARResults",
    "CATResults",
    "CATSelection",
    "CommonalityResults",
    "ConstantColumnWarning",
    "CriterionResults",
    "CrossValidationResults",
    "DataUnavailableError",
    "DiscriminantResults",
    "DominanceResults",
    "FdrResults",
    "FdrWarning",
    "InputError",
    "LimitError",
    "MissingDataWarning",
    "MultiCAR",
    "MultiCARResults",
    "NetworkResults",
    "PartialCorrelations",
    "PooledResults",
    "PycareWarning",
    "RCResults",
    "RSeed",
    "RankWarning",
    "ReadingNote",
    "RefitResults",
    "RelativeImportance",
    "RelativeImportanceResults",
    "RelimpResults",
    "ResamplingWarning",
    "SDARanking",
    "SDAResults",
    "SLMResults",
    "SegmentResults",
    "Selection",
    "ShrinkageWarning",
    "StabilityResults",
    "Summary",
    "Surv",
    "baselines",
    "boot_relimp",
    "booteval_relimp",
    "calc_relimp",
    "carscore",
    "catscore",
    "causal_criterion",
    "centroids",
    "cor_shrink",
    "cov_shrink",
    "crossprod_powcor_shrink",
    "datasets",
    "dcor0",
    "estimate_lambda",
    "estimate_lambda_var",
    "extract_network",
    "fdrtool",
    "ggm_estimate_pcor",
    "hc_score",
    "hc_thresh",
    "invcor_shrink",
    "invcov_shrink",
    "make_predlist",
    "mianalyze_relimp",
    "network_test_edges",
    "normal_scores",
    "pcor0",
    "pcor_shrink",
    "powcor_shrink",
    "qcor0",
    "rbridge",
    "read_table",
    "sda",
    "sda_ranking",
    "side_by_side",
    "slm",
    "var_shrink",
]


def __getattr__(name: str) -> ModuleType:
    # The estimators need scikit-learn, which is optional and slow to import.
    if name == "estimators":
        return import_module("pycare.estimators")
    raise AttributeError(f"module 'pycare' has no attribute {name!r}")
