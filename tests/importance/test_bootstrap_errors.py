import pytest

from pycare import ResamplingWarning, boot_relimp, booteval_relimp
from tests.helpers import assert_close


def test_the_evaluation_has_the_standard_errors_of_the_bootstrap(swiss):
    boot = boot_relimp(swiss, b=50, rng=1, type=["lmg", "last"])
    assert_close(booteval_relimp(boot).bse, boot.replicates["lmg"].std())
    assert_close(booteval_relimp(boot, typesel="last").bse, boot.replicates["last"].std())


def test_bca_warns_below_two_resamples_for_each_row(swiss):
    few, enough = (boot_relimp(swiss, b=b, rng=1) for b in (93, 94))
    with pytest.warns(ResamplingWarning, match="noisy.*at least 94"):
        few.remove_data().conf_int(0.5, method="bca")
    assert few.conf_int(0.5).notna().all(axis=None)
    assert enough.conf_int(0.5, method="bca").notna().all(axis=None)
