"""What follows from a curve being stranger than the training curves."""

from typing import NamedTuple

import numpy as np

from .._numerics.arrays import TIE, Floats
from ..selection._held_out import HeldOutRule
from ..selection._splits import effective_size, group_shares

# A curve is out of domain from this many times the usual strangeness. Among
# real spectra, about one valid curve in 300 gets there.
_OUT_OF_DOMAIN = 2.5


class OutOfDomainWarning(UserWarning):
    """Some new curves are unlike all the training curves.

    Their predictions rest on no data, and their intervals and prediction
    sets are widened accordingly.

    Examples:
        >>> import warnings
        >>> from skfda_bandwidth import NadarayaWatsonRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = NadarayaWatsonRegressor().fit(X, y[:, 0])
        >>> with warnings.catch_warnings(record=True) as caught:
        ...     warnings.simplefilter("always")
        ...     fat = model.predict(0 * X[:1])
        >>> caught[0].category is OutOfDomainWarning
        True
    """


class Novelty(NamedTuple):
    """How strange each of some curves is.

    Attributes:
        typicality: The conformal p-value.
        excess: Its strangeness over what 95% of the training curves stay
            within, and at least 1.
        doubt: 0 well within the domain, rising to 1 at its edge.
        spread: A further factor on its errors, as for what was not observed.
        strangeness: What `excess` is, but also below 1.
    """

    typicality: Floats
    excess: Floats
    doubt: Floats
    spread: Floats
    strangeness: Floats


def stretch(excess: Floats, reach: Floats) -> Floats:
    """Return the factor on the spread of a strange curve's response.

    Within the domain it is the excess, with which held-out errors grow. Over
    the next doubling it rises to `reach`, the factor that takes in all the
    training responses, and from there it grows in proportion again.
    """
    far = 2 * _OUT_OF_DOMAIN
    share = np.log2(excess / _OUT_OF_DOMAIN).clip(0, 1)
    return np.asarray(excess * (reach / far).clip(1) ** share)


class Scatter(NamedTuple):
    """The strangeness of held-out training curves, and their rule."""

    values: Floats
    rule: HeldOutRule

    @property
    def usual(self) -> float:
        """What 95% of them stay within."""
        return max(float(np.quantile(self.values, 0.95)), 1)

    def novelty(self, strangeness: Floats) -> Novelty:
        """Judge new curves."""
        typicality = self.p_values(strangeness, extra=1)
        usual = self.usual
        relative = strangeness / usual
        # With fewer curves there is no domain to speak of.
        excess = relative.clip(1, 1e20 if len(self.values) >= 10 else 1)
        # A long tail raises the limit, but one wild curve vouches for none.
        tail = np.sort(self.values)[-2:][0] / usual
        limit = np.clip(tail, _OUT_OF_DOMAIN, 2 * _OUT_OF_DOMAIN)
        doubt = (1 + 2 * np.log2(excess / limit)).clip(0, 1)
        return Novelty(
            typicality, excess, doubt, np.ones_like(doubt), relative
        )

    def p_values(self, strangeness: Floats, extra: int) -> Floats:
        """Return the share of curves that are as strange, `extra` included."""
        order, n = np.argsort(self.values), effective_size(self.rule)
        shares = group_shares(self.rule)[order]
        tails = np.append(shares[::-1].cumsum()[::-1], 0)
        found = tails[
            np.searchsorted(self.values[order], strangeness * (1 - TIE))
        ]
        least = shares.min()  # A row beyond all counts as one of them.
        return np.asarray(
            ((n * found + extra) / (n + extra)).clip((1 - extra) * least, 1)
        )
