"""The twin of a network in R's GeneNet. R lacks the default test, and gets it from its parts."""

from pycare.network.results import NetworkResults
from pycare.rbridge.code import call, positions
from pycare.rbridge.models import model_in_r, shrinkage_model
from pycare.rbridge.twins import TOLERANCE, NoTwinError, Output, Twin, outputs_of, twin_of
from pycare.report.results import estimate_of

_EDGES_COMPARED = 1000
# R stops its search for the null's scale early, and many pairs are counted in bins here.
_RATES_TOLERANCE = 5e-3


@twin_of.register
def _(results: NetworkResults) -> Twin:
    network = estimate_of(results)
    if network.null is None:
        raise NoTwinError("with lambda 1 there are no edges")
    design, count = network.design.get(), min(network.n_pairs, _EDGES_COMPARED)
    pcor = call("GeneNet::ggm.estimate.pcor", ["X"], lambda_=network.given_lambda, verbose=False)
    has_constants = len(network.columns) < len(design.names)
    twin = (model_in_r(design) if has_constants else shrinkage_model(design)).then(
        "X <- resid(lm(X ~ Z))" * (design.covariates is not None),
        f"X <- X[, {positions(network.columns)}]  # the others are constant" * has_constants,
        f"pcor <- {pcor}",
    )
    if not network.standardize:
        return twin.then(
            "edges <- GeneNet::network.test.edges(pcor, plot = FALSE, verbose = FALSE)",
            f"fit <- head(edges, {count})",
        )
    kappa = f", kappa = {network.dof - len(network.columns) + 2}" * (network.lambda_ == 0)
    return twin.then(f"fit <- head(standardised_edges(X, pcor{kappa}), {count})")


@outputs_of.register
def _(results: NetworkResults) -> list[Output]:
    edges, is_recipe = results.edges("top", k=_EDGES_COMPARED), not estimate_of(results).standardize
    tolerance = TOLERANCE if results.lambda_ == 0 and not is_recipe else _RATES_TOLERANCE
    return [
        Output("lambda_", results.lambda_, 'attr(pcor, "lambda")'),
        Output("pcor", edges["pcor"], "fit$pcor"),
        Output("pvalue", edges["pvalue"], "fit$pval", tolerance),
        Output("qvalue", edges["qvalue"], "fit$qval", tolerance),
        Output("lfdr", edges["lfdr"], "1 - fit$prob" if is_recipe else None, tolerance),
    ]
