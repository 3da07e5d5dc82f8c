"""Choosing the scheme that draws a bootstrap's resamples as the sample itself was drawn."""

from pycare.core.errors import InputError, ResamplingWarning, warn
from pycare.core.types import Data
from pycare.design.design import Design
from pycare.design.origin import Origin
from pycare.importance.bootstrap import BootstrapEstimate, run_bootstrap
from pycare.importance.estimate import ImportanceEstimate
from pycare.importance.imputations import PooledBootstrap
from pycare.resampling.clusters import Clusters
from pycare.resampling.streams import Rng, RSeed, as_stream


def bootstrap(
    point: ImportanceEstimate, size: int, fixed: bool, rng: Rng, clusters: Data, strata: Data
) -> BootstrapEstimate:
    def as_given(design: Design) -> Clusters | None:
        return _clusters(design, clusters, strata)

    def as_survey(design: Design) -> Clusters:
        return as_given(design) or Clusters.of(design.nobs, None, None)

    boot: BootstrapEstimate
    if point.imputations:  # as in relaimpo, each in turn gets the survey bootstrap from one stream
        stream = as_stream(rng)
        boots = [run_bootstrap(each, size, fixed, stream, as_survey) for each in point.imputations]
        boot = PooledBootstrap.of(point, boots, rng if isinstance(rng, RSeed) else None)
    else:
        boot = run_bootstrap(point, size, fixed, rng, as_given)
    for message in boot.strata.shortages(inflated=bool(point.imputations)) if boot.strata else ():
        warn(message, ResamplingWarning)
    return boot


def _clusters(design: Design, clusters: Data, strata: Data) -> Clusters | None:
    """None if single rows are drawn, from one stratum. A fit's own clusters are the default."""
    if clusters is None and design.bootstrap_obstacle:
        raise InputError(f"there is no bootstrap for this fit: {design.bootstrap_obstacle}")
    origin = design.origin or Origin(design.nobs)
    clusters = design.clusters if clusters is None else origin.read_labels(clusters, "clusters")
    strata = None if strata is None else origin.read_labels(strata, "strata")
    if clusters is None and strata is None:
        return None
    return Clusters.of(design.nobs, clusters, strata)
