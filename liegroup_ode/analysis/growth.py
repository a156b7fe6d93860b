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
# Each law with the largest exponent that it takes, and the one that it extrapolates with.
POWER_LAWS = (("bounded", 0.2, 0.0), ("square root", 0.75, 0.5), ("linear", 1.35, 1.0))


class Growth(NamedTuple):
    law: str
    exponent: float = math.nan  # of time, in a power law
    uncertainty: float = math.nan  # the standard error of the exponent or the rate
    rate: float = math.nan  # of an exponential


def _line(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    slope, offset = np.polyfit(x, y, 1)
    return float(slope), float(np.std(y - slope * x - offset))


def _one_run(t: np.ndarray, peaks: np.ndarray, size: float) -> Growth:
    kept = (t > 0) & (peaks < 1e100)
    t, peaks = t[kept], peaks[kept]
    if len(t) < MIN_POINTS:
        return Growth("undecided")
    envelope = np.maximum.accumulate(peaks)
    if envelope[-1] > ROUNDING * size and peaks[t >= t[-1] / 2].max() < HEALED * envelope[-1]:
        return Growth("self-correcting")
    late = (t >= t[-1] / 3) & (envelope > 0)
    if late.sum() >= 3:
        rate, misfit = _line(t[late], np.log(envelope[late]))
        exponent, power_misfit = _line(np.log(t[late]), np.log(envelope[late]))
        if exponent > 2 and misfit < power_misfit and envelope[-1] > ROUNDING * size:
            return Growth("exponential", rate=rate)
    small = envelope <= SATURATED * size
    end = t[small][-1] if small.sum() >= MIN_POINTS else t[-1]
    window = (t <= end) & (t >= end / 10**DECADES) & (envelope > 0)
    if window.sum() < 3:
        return Growth("power", 0.0)
    return Growth("power", _line(np.log(t[window]), np.log(envelope[window]))[0])


def fit_growth(t: np.ndarray, peaks: np.ndarray, size: float) -> Growth:
    """The law of an ensemble. `peaks` has a row for each member, NaN after it stopped.

    `t` is the elapsed time, evenly spaced in its logarithm; `size` is that of the quantity.
    """
    fits = [_one_run(t, member, size) for member in peaks]
    law = Counter(fit.law for fit in fits).most_common(1)[0][0]
    if law not in ("power", "exponential"):
        return Growth(law)
    values = [fit.exponent if law == "power" else fit.rate for fit in fits if fit.law == law]
    mean = float(np.mean(values))
    spread = np.std(values, ddof=1) / math.sqrt(len(values)) if len(values) > 1 else math.nan
    if law == "exponential":
        return Growth(law, uncertainty=spread, rate=mean)
    name = next((name for name, most, _ in POWER_LAWS if mean <= most), "faster than linear")
    return Growth(name, round(mean, 6), round(spread, 6))


def crossing_time(t: np.ndarray, peaks: np.ndarray, growth: Growth, tolerance: float) -> float:
    """When the drift passed the tolerance, or by its law would; `peaks` is one finite curve."""
    over = np.flatnonzero(peaks > tolerance)
    if len(over):
        return float(t[over[0]])
    if growth.law in ("bounded", "self-correcting"):
        return math.inf
    if growth.law == "undecided" or not peaks.any():
        return math.nan
    factor = tolerance / peaks.max()
    if growth.law == "exponential":
        return float(t[-1] + math.log(factor) / growth.rate)
    exponent = {name: power for name, _, power in POWER_LAWS}.get(growth.law, growth.exponent)
    return float(t[-1] * factor ** (1 / exponent))
