"""Track the three leading singular triplets of a matrix that moves."""

import numpy as np

import liegroup_ode as lo


def main(frames: int = 200) -> tuple[float, float]:
    """Returns the worst error of a singular value, and the largest jump of a vector."""
    rng = np.random.default_rng(0)
    rest, sway = rng.standard_normal((2, 60, 20)) * 0.7 ** np.arange(20)
    tracked, error, jump = lo.svd(rest, p=3), 0.0, 0.0
    for angle in 0.01 * np.arange(1, frames + 1):
        Z = rest + 0.3 * np.sin(angle) * sway
        before, tracked = tracked, lo.svd(Z, start=tracked)
        error = max(error, np.abs(tracked.s - np.linalg.svdvals(Z)[:3]).max())
        jump = max(jump, np.abs(tracked.U - before.U).max())
    print(f"error against LAPACK {error:.1e}; no entry of U moved by more than {jump:.1e} a frame")
    return error, jump


if __name__ == "__main__":
    main()
