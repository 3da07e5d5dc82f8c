"""R's random stream, draw for draw, behind the method names of numpy's Generator."""

from dataclasses import dataclass
from math import prod
from typing import TypeAlias

import numpy as np
from scipy.special import ndtri

from pycare.core.errors import InputError
from pycare.core.options import check_count
from pycare.core.types import FloatArray, IntArray

Size: TypeAlias = int | tuple[int, ...]

_DRAWS_AT_ONCE = 32_768  # so many stay in the CPU's cache


@dataclass(frozen=True)
class RSeed:
    """Pass ``rng=RSeed(1)`` to get the draws of R's ``set.seed(1)``.

    Like an integer seed, it starts afresh each time it is used. The generator is R's default
    since version 3.6: Mersenne-Twister, inversion for normals, rejection sampling.

    Parameters
    ----------
    seed
        The integer that R's ``set.seed`` would get.

    Examples
    --------
    >>> from pycare import RSeed
    >>> RSeed(1).stream().permutation(10) + 1  # set.seed(1); sample(10)
    array([ 9,  4,  7,  1,  2,  5,  3, 10,  6,  8])

    References
    ----------
    Matsumoto, M. and Nishimura, T. (1998). Mersenne twister: a 623-dimensionally equidistributed
    uniform pseudo-random number generator. ACM Transactions on Modeling and Computer Simulation
    8(1), 3-30.
    """

    seed: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", check_count("seed", self.seed, 1 - 2**31, 2**31 - 1))

    def stream(self) -> "RStream":
        """A new stream, at the point where ``set.seed`` leaves R's."""
        return RStream(self.seed)


class RStream:
    """Successive draws after ``set.seed``. Indices count from 0; arrays fill row by row."""

    def __init__(self, seed: int) -> None:
        # R scrambles the seed 51 times by a linear congruence, and the next 624 are its state.
        words, word = [], seed % 2**32
        for _ in range(51 + 624):
            word = (69069 * word + 1) % 2**32
            words.append(word)
        self._twister = np.random.MT19937(0)
        key = np.array(words[51:], dtype=np.uint32)
        self._twister.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": 624}}

    def random(self, size: Size) -> FloatArray:
        """``runif(size)``."""
        # R never returns exactly 0.
        return np.maximum(self._twister.random_raw(size) / 2**32, 0.5 / (2**32 - 1))

    def standard_normal(self, size: Size) -> FloatArray:
        """``rnorm(size)``."""
        coarse, fine = self.random((_n_values(size), 2)).T
        return ndtri((np.floor(coarse * 2**27) + fine) / 2**27).reshape(size)

    def integers(self, n: int, *, size: Size) -> IntArray:
        """``sample.int(n, size, replace = TRUE) - 1``."""
        bits = (check_count("n", n) - 1).bit_length()
        draws, filled = np.empty(_n_values(size), dtype=np.intp), 0
        while filled < len(draws):
            # Draw only as many as are still missing, so that the stream stops where R's does.
            candidates = self._random_bits(min(len(draws) - filled, _DRAWS_AT_ONCE), bits)
            accepted = candidates[candidates < n]
            draws[filled : filled + len(accepted)] = accepted
            filled += len(accepted)
        return draws.reshape(size)

    def choice(self, n: int, size: int, *, replace: bool = True) -> IntArray:
        """``sample.int(n, size, replace) - 1``."""
        if replace:
            return self.integers(n, size=size)
        check_count("size", size, 0, n)
        if n > 10**7 and size <= n / 2:  # here R draws with replacement and skips repeats
            seen: dict[int, None] = {}
            while len(seen) < size:
                seen |= dict.fromkeys(self.integers(n, size=size - len(seen)).tolist())
            return np.array(list(seen), dtype=np.intp)
        pool, draws = np.arange(n), np.empty(size, dtype=np.intp)
        for i in range(size):
            j = self._index_below(n - i)
            draws[i], pool[j] = pool[j], pool[n - i - 1]
        return draws

    def permutation(self, n: int) -> IntArray:
        """``sample.int(n) - 1``."""
        return self.choice(n, n, replace=False)

    def _random_bits(self, size: int, bits: int) -> IntArray:
        """Numbers below 2^bits, which R puts together from the upper halves of its words."""
        words = self._twister.random_raw((size, bits // 16 + 1))
        halves = (words.astype(np.uint32) >> 16).astype(np.uint16)  # small types are quicker
        numbers = halves[:, 0]
        for half in halves.T[1:]:
            numbers = numbers.astype(np.int64) << 16 | half
        return numbers & (2**bits - 1)

    def _index_below(self, n: int) -> int:
        """One draw of `integers`, without the cost of arrays."""
        bits = (int(n) - 1).bit_length()
        while True:
            candidate = 0
            for _ in range(bits // 16 + 1):
                candidate = (candidate << 16) | (self._twister.random_raw() >> 16)
            candidate &= 2**bits - 1
            if candidate < n:
                return candidate


Rng: TypeAlias = (
    RSeed
    | RStream
    | np.random.Generator
    | np.random.BitGenerator
    | np.random.SeedSequence
    | float
    | None
)
Stream: TypeAlias = RStream | np.random.Generator


def as_stream(rng: Rng) -> Stream:
    if isinstance(rng, RSeed):
        return rng.stream()
    if isinstance(rng, float):
        rng = check_count("rng", rng, 0)
    try:
        return rng if isinstance(rng, RStream) else np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise InputError(f"rng must be a seed, a Generator or an RSeed, not {rng!r}") from error


def _n_values(size: Size) -> int:
    return prod(size) if isinstance(size, tuple) else size
