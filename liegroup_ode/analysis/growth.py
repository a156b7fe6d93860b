"""Name and fit the law by which a drift grows."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

DECADES = 2  # of time, at the end of the run, over which a power law is fitted
SATURATED = 0.1  # of the quantity's own size: no law of small drift holds beyond it
HEALED = 1e-3  # of its peak
ROUNDING = 1e-13  # of the quantity's own size
MIN_POINTS = 8
LEVEL = 0.15  # the slope over the last decade, below which a drift is bounded
EXPONENTS = np.linspace(0.05, 5, 991)
# Each law with the largest exponent that it takes, and the one that it extrapolates with.
POWER_LAWS = (("bounded", 0.25, 0.0), ("square root", 0.75, 0.5), ("linear", 1.35, 1.0))


class Growth(NamedTuple):
    law: str
    exponent: float = math.nan  # of time, in a power law
    uncertainty: float = math.nan  # the standard error of the exponent or the rate
    rate: float = math.nan  # of an exponential


def _line(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    slope, offset = np.polyfit(x, y, 1)
    return float(slope), float(np.std(y - slope * x - offset))


def _exponential_rate(t: np.ndarray, envelope: np.ndarray) -> float | None:
    late = (t >= t[-1] / 3) & (envelope > 0)
    if late.sum() < 3:
        return None
    rate, misfit = _line(t[late], np.log(envelope[late]))
    exponent, power_misfit = _line(np.log(t[late]), np.log(envelope[late]))
    return rate if exponent > 2 and (misfit < power_misfit or exponent > 5) else None


def _one_run(t: np.ndarray, peaks: np.ndarray, size: float) -> Growth:
    """Any law but a power, for which one run is too noisy."""
    t, peaks = t[peaks < 1e100], peaks[peaks < 1e100]
    if len(t) < MIN_POINTS:
        return Growth("undecided")
    envelope = np.maximum.accumulate(peaks)
    if envelope[-1] <= ROUNDING * size:
        return Growth("power")
    if peaks[t >= t[-1] / 2].max() < HEALED * envelope[-1]:
        return Growth("self-correcting")
    for end in (int((envelope <= SATURATED * size).sum()), len(t)):
        if end >= MIN_POINTS and (rate := _exponential_rate(t[:end], envelope[:end])):
            return Growth("exponential", rate=rate)
    return Growth("power")


def _late_slope(t: np.ndarray, envelope: np.ndarray) -> float:
    late = (t >= t[-1] / 10) & (envelope > 0)
    return max(_line(np.log(t[late]), np.log(envelope[late]))[0], 0.0) if late.sum() > 2 else 0.0


def _exponent(t: np.ndarray, envelope: np.ndarray, decades: float = DECADES) -> float:
    """The p of a + b t^p. The constant is rounding or an oscillation, and would flatten a slope."""
    window = (t >= t[-1] / 10**decades) & (envelope > 0)
    if window.sum() < 3:
        return 0.0
    x, y = t[window] / t[-1], envelope[window] / envelope[-1]
    # Least squares in relative error, for all the exponents at once, with a >= 0.
    u, v = 1 / y, x ** EXPONENTS[:, None] / y
    uv, vv = v @ u, (v * v).sum(axis=1)
    a = np.maximum((u.sum() * vv - v.sum(axis=1) * uv) / (u @ u * vv - uv**2), 0)
    b = (v.sum(axis=1) - a * uv) / vv
    return float(EXPONENTS[np.argmin(((a[:, None] * u + b[:, None] * v - 1) ** 2).sum(axis=1))])


def _power_law(t: np.ndarray, peaks: np.ndarray, size: float) -> Growth:
    """Fitted to the ensemble's mean envelope; the uncertainty is the jackknife's."""
    envelopes = np.maximum.accumulate(peaks, axis=1)
    end = int((envelopes.mean(axis=0) <= SATURATED * size).sum())
    if end < MIN_POINTS:
        end = int((envelopes < 1e100).all(axis=0).sum())
        if end < MIN_POINTS:
            return Growth("undecided")
    t, envelopes, count = t[:end], envelopes[:, :end], len(peaks)
    mean = envelopes.mean(axis=0)
    grows = _late_slope(t, mean) > LEVEL
    fit = _exponent if grows else _late_slope
    law, exponent, spread = "bounded", fit(t, mean), math.nan
    if count > 1:
        others = [fit(t, np.delete(envelopes, i, axis=0).mean(axis=0)) for i in range(count)]
        spread = float(np.std(others)) * math.sqrt(count - 1)
    if grows:
        law = next((name for name, most, _ in POWER_LAWS if exponent <= most), "faster than linear")
        # Members may agree closely on a curve that is no power yet, so the window counts too.
        shift = _exponent(t, mean, 0.75 * DECADES) - exponent
        spread = math.hypot(spread, shift, EXPONENTS[1] - EXPONENTS[0])
    if law == "bounded" and np.nanmax(peaks, axis=1).mean() > SATURATED * size:
        law = "saturated"
    return Growth(law, round(exponent, 3), round(spread, 3))


def fit_growth(t: np.ndarray, peaks: np.ndarray, size: float) -> Growth:
    """The law of an ensemble. `peaks` has a row for each member, NaN after it stopped.

    `t` is the elapsed time, evenly spaced in its logarithm; `size` is that of the quantity.
    """
    t, peaks = t[t > 0], peaks[:, t > 0]
    fits = [_one_run(t, member, size) for member in peaks]
    law = Counter(fit.law for fit in fits).most_common(1)[0][0]
    if law == "power":
        return _power_law(t, peaks[[fit.law == law for fit in fits]], size)
    if law != "exponential":
        return Growth(law)
    rates = [fit.rate for fit in fits if fit.law == law]
    spread = np.std(rates, ddof=1) / math.sqrt(len(rates)) if len(rates) > 1 else math.nan
    return Growth(law, uncertainty=spread, rate=float(np.mean(rates)))


def crossing_time(t: np.ndarray, peaks: np.ndarray, growth: Growth, tolerance: float) -> float:
    """When the drift passed the tolerance, or by its law would; `peaks` is one finite curve."""
    over = np.flatnonzero(peaks > tolerance)
    if len(over):
        return float(t[over[0]])
    if growth.law in ("bounded", "saturated", "self-correcting"):
        return math.inf
    if growth.law == "undecided" or not peaks.any():
        return math.nan
    factor = tolerance / peaks.max()
    if growth.law == "exponential":
        return float(t[-1] + math.log(factor) / growth.rate)
    exponent = {name: power for name, _, power in POWER_LAWS}.get(growth.law, growth.exponent)
    return float(t[-1] * factor ** (1 / exponent))
