"""A chain of 64 spins. Stop this script with Ctrl-C and start it again: it goes on."""

from pathlib import Path

import liegroup_ode as lo


def main(out: Path, horizon: float = 1e5) -> lo.Solution:
    out.mkdir(parents=True, exist_ok=True)
    checkpoint = out / "spin_chain.npz"
    if checkpoint.exists():
        print(f"resuming from t = {lo.load(checkpoint).t_final:g}")
    chain = lo.problems.spin_chain(64).replace(t_span=(0, horizon))
    even_odd = lo.Splitting([lo.flows.spin_chain_even, lo.flows.spin_chain_odd], order=4)
    sol = chain.solve(method=even_odd, dt=0.02, save="log", checkpoint=checkpoint)
    assert sol.max_drift is not None
    drift = sol.max_drift["energy"]
    print(f"{sol.stats.steps:,} steps: defect {sol.max_defect:.1e}, energy error {drift:.1e}")
    return sol


if __name__ == "__main__":
    try:
        main(Path("results"))
    except KeyboardInterrupt:
        print("stopped; the checkpoint holds the run")
