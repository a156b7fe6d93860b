"""Separate mixed signals by joint diagonalization, with SOBI and with JADE, and plot them.

SOBI (Belouchrani et al. 1997) diagonalizes lagged covariances, and needs sources with different
spectra. JADE (Cardoso and Souloumiac 1993) diagonalizes fourth cumulants, and needs sources
that are not Gaussian.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from presentation import panels, parser, save, show

import liegroup_ode as lo

LAGS = range(1, 41)
RANK_CUT = 1e-5  # of the largest variance; a channel that is a sum of others falls below it
SHOWN_SAMPLES = 3000


def whitened(signals: np.ndarray) -> np.ndarray:
    """Uncorrelated rows of variance 1 that span those of `signals`."""
    centered = signals - signals.mean(axis=1, keepdims=True)
    _, sizes, rows = np.linalg.svd(centered, full_matrices=False)
    return rows[sizes**2 > RANK_CUT * sizes[0] ** 2] * np.sqrt(signals.shape[1])


def lagged_covariances(x: np.ndarray) -> np.ndarray:
    return np.array([x[:, lag:] @ x[:, :-lag].T / (x.shape[1] - lag) for lag in LAGS])


def cumulant_matrices(x: np.ndarray) -> np.ndarray:
    """Matrix (i, j) holds cum(x_i, x_j, x_k, x_l), for white x."""
    n, identity = len(x), np.eye(len(x))
    products = (x[:, None] * x).reshape(n * n, -1)
    moments = (products @ products.T / x.shape[1]).reshape(n, n, n, n)
    pairings = ("ij,kl->ijkl", "ik,jl->ijkl", "il,jk->ijkl")
    gaussian = sum(np.einsum(pairing, identity, identity) for pairing in pairings)
    return (moments - gaussian).reshape(n * n, n, n)


def example_signals() -> tuple[np.ndarray, np.ndarray]:
    """Four sources, and five mixtures of them."""
    rng, t = np.random.default_rng(0), np.arange(20_000) / 1000
    waves = np.sin(2 * np.pi * 3.1 * t), np.sign(np.sin(2 * np.pi * 1.3 * t)), (7.7 * t) % 1
    sources = np.array([*waves, rng.laplace(size=len(t))])
    return sources, rng.standard_normal((5, 4)) @ sources


def main(out: Path, signals: np.ndarray | None = None) -> pd.DataFrame:
    sources, mixed = example_signals() if signals is None else (None, signals)
    white, shown, rows = whitened(mixed), {"mixed": mixed}, {}
    for name, statistics in (("SOBI", lagged_covariances), ("JADE", cumulant_matrices)):
        found = lo.joint_diagonalize(statistics(white))
        shown[name] = found.U.T @ white
        rows[name] = {"sources": len(white), "sweeps": found.iterations, "residual": found.residual}
        if sources is not None:
            matches = np.corrcoef(sources, shown[name])[: len(sources), len(sources) :]
            rows[name]["worst correlation"] = np.abs(matches).max(axis=1).min()

    figure, axes = panels(1, 3, "Blind source separation")
    figure.set_figheight(1 + 0.55 * len(mixed))
    for axis, (name, traces) in zip(axes, shown.items(), strict=True):
        for row, trace in enumerate(traces[:, :SHOWN_SAMPLES]):
            axis.plot(0.9 * (trace - trace.min()) / (np.ptp(trace) or 1) - row, linewidth=0.6)
        axis.set(title=name, xlabel="sample", yticks=[])
    save(figure, out, "source-separation")
    table = pd.DataFrame.from_dict(rows, orient="index")
    show("Joint diagonalization of each method's matrices", table)
    return table


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--signals", type=Path, help="a .npy file with a column for each channel")
    given = options.parse_args()
    signals = None if given.signals is None else np.load(given.signals).T
    if signals is not None and (signals.ndim != 2 or signals.shape[1] <= max(len(signals), *LAGS)):
        options.error(f"--signals needs more rows (samples) than columns, and over {max(LAGS)}")
    main(given.out, signals)
