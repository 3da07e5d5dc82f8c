"""The twin of RC. No R package has it, so it is our own literal version in rc.R."""

from pycare.causal.results import RCResults
from pycare.rbridge.code import call
from pycare.rbridge.models import model_in_r
from pycare.rbridge.twins import NoTwinError, Output, Twin, twin_of
from pycare.report.results import estimate_of

_MAX_FITS = 1_000_000
_CAVEAT = (
    "No R package implements RC, so R runs pycare's own literal version of the paper's algorithm, "
    "which is not the author's code."
)


@twin_of.register
def _(results: RCResults) -> Twin:
    record = estimate_of(results)
    design, settings, k = record.design.get(), record.settings, len(record.selected)
    n, p = design.data.x.shape
    if settings.start == "pair" and not settings.exhaustive:
        raise NoTwinError("the literal version of RC searches all pairs, and does not screen them")
    if n * p * (k + p * (settings.start == "pair")) > _MAX_FITS:
        raise NoTwinError(f"the literal version of RC is too slow for {n:,} rows and {p:,} columns")
    fit = call("rc", ["X", "y"], k=k, lambda_=settings.causal_weight, start=settings.start)
    twin = model_in_r(design).then(
        f"fit <- {fit}[1:{k}, ]", "rownames(fit) <- colnames(X)[fit$selected]"
    )
    if record.path.skipped:
        twin = twin.despite("The literal version does not skip constant or collinear columns.")
    path = results.path
    outputs = (
        Output("selected", record.path.columns + 1, "fit$selected"),
        Output("loo_mse", path["loo_mse"], "fit$loo_mse", has_units=True),
        Output("mean_c", path["mean_c"], "fit$mean_c"),
        Output("relevance_term", path["relevance_term"], "fit$relevance"),
        Output("causal_term", path["causal_term"], "fit$causal"),
        Output("score", path["score"], "fit$score"),
    )
    return twin._replace(outputs=outputs, caveat=f"{_CAVEAT} {twin.caveat or ''}".strip())
