"""The model problems, against closed forms and published values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.optimize import newton
from scipy.special import ellipj, ellipk

import liegroup_ode as lo
from liegroup_ode import problems

NAMES = """rigid_body heavy_top spherical_pendulum spin_chain schrodinger toda brockett lyapunov
    kepler lorenz arenstorf pleiades van_der_pol""".split()  # noqa: SIM905
TIGHT = {"rtol": 1e-12, "atol": 1e-13}


def flat(state):
    return np.concatenate([np.ravel(part) for part in state]) if type(state) is tuple else state


@pytest.mark.parametrize("name", NAMES)
def test_defaults_compile_keep_their_invariants_and_suit_the_step(name):
    problem = getattr(problems, name)()
    if name == "lyapunov":  # chaos parts any two runs over its long span
        problem = problem.replace(t_span=(0, 5))
    exact, stepped = problem.solve(**TIGHT), problem.solve(dt=problem.dt)
    assert exact.stats.backend == "unrolled"
    assert exact.max_defect < 1e-13
    assert all(np.max(drift) < 1e-8 for drift in exact.max_drift.values())
    assert_allclose(flat(stepped.final), flat(exact.final), atol=2e-2)


def test_the_free_rigid_body_follows_jacobis_functions():
    # Landau and Lifshitz, Mechanics, sec. 37.
    inertia, m = np.array([1.0, 2.0, 3.0]), np.array([0.5, 0.0, 1.5])
    (a, b, c), m2, e2 = inertia, m @ m, m @ (m / inertia)
    rate = np.sqrt((c - b) * (m2 - e2 * a) / (a * b * c))
    parameter = (b - a) * (e2 * c - m2) / ((c - b) * (m2 - e2 * a))
    sol = problems.rigid_body(inertia, m).solve(**TIGHT)
    sn, cn, dn, _ = ellipj(rate * sol.t, parameter)
    middle = np.sqrt(b * (e2 * c - m2) / (c - b))
    assert_allclose(sol.y[1], np.stack([m[0] * cn, middle * sn, m[2] * dn], axis=1), atol=1e-9)


def test_lagranges_top_nods_as_an_elliptic_function():
    # The height u of the axis has u'^2 = cubic(u): Goldstein, Classical Mechanics, sec. 5.7.
    across, spin, weight, u0 = 2.0, 2.0, 1.5, 0.8
    sol = problems.heavy_top((across, across, 1), (0, 0, weight), (0, 0, spin)).solve(**TIGHT)
    u = np.polynomial.Polynomial([0, 1])
    cubic = 2 * weight / across * (u0 - u) * (1 - u**2) - (spin / across * (u0 - u)) ** 2
    low, high, beyond = cubic.roots()
    rate, parameter = np.sqrt(weight * (beyond - low) / (2 * across)), (high - low) / (beyond - low)
    sn = ellipj(rate * sol.t + ellipk(parameter), parameter)[0]
    assert_allclose(sol.y[:, 1, 2], low + (high - low) * sn**2, atol=1e-9)


def test_one_rod_swings_as_an_elliptic_function():
    angle, length, gravity = 2.0, 0.7, 9.81
    y0 = [[[np.sin(angle), 0, -np.cos(angle)], [0, 0, 0]]]
    sol = problems.spherical_pendulum(1, 3.0, length).replace(y0=y0).solve(**TIGHT)
    k = np.sin(angle / 2)
    sn = ellipj(np.sqrt(gravity / length) * sol.t + ellipk(k * k), k * k)[0]
    assert_allclose(sol.y[:, 0, 0, 0], np.sin(2 * np.arcsin(k * sn)), atol=1e-9)


@pytest.mark.parametrize("n", [2, 5])
def test_the_pendulum_obeys_lagranges_equations(n):
    rng = np.random.default_rng(n)
    masses, lengths = rng.uniform(0.5, 2, (2, n))
    q = lo.Sphere().random((n, 3), rng)
    w = np.cross(q, rng.standard_normal((n, 3)))
    rate = lo.flows.spherical_pendulum(0, np.stack([q, w], axis=1), masses, lengths, 9.81)[:, 1]
    below = np.cumsum(masses[::-1])[::-1]
    mass_matrix = np.minimum.outer(below, below) * np.outer(lengths, lengths)
    force = mass_matrix @ rate + np.outer(9.81 * below * lengths, [0, 0, 1])
    assert_allclose(np.cross(q, force), 0, atol=1e-12)
    assert_allclose(np.sum(q * rate + w * w, axis=1), 0, atol=1e-12)


@pytest.mark.parametrize(("name", "n"), [("spherical_pendulum", 20), ("spin_chain", 500)])
def test_long_chains_compile(name, n):
    problem = getattr(problems, name)(n).replace(t_span=(0, 0.2))
    sol = problem.solve(dt=problem.dt / 4)
    assert sol.stats.backend == "unrolled"
    assert sol.max_drift["energy"] < 1e-7


def spin_wave(t, n=8, tilt=0.7):
    k = 2 * np.pi / n
    phase = k * np.arange(n) - 2 * np.cos(tilt) * (1 - np.cos(k)) * t
    return np.stack(
        [np.sin(tilt) * np.cos(phase), np.sin(tilt) * np.sin(phase), 0 * phase + np.cos(tilt)],
        axis=1,
    )


def test_a_spin_wave_has_its_dispersion_relation():
    sol = problems.spin_chain().replace(y0=spin_wave(0)).solve(**TIGHT)
    assert_allclose(sol.final, spin_wave(10), atol=1e-9)


def test_even_odd_splitting_keeps_the_energy_and_has_order_two():
    method = lo.Splitting([lo.flows.spin_chain_even, lo.flows.spin_chain_odd])
    problem = problems.spin_chain().replace(y0=spin_wave(0), t_span=(0, 1))
    runs = [problem.solve(method=method, dt=dt) for dt in (0.02, 0.01)]
    coarse, fine = (np.linalg.norm(sol.final - spin_wave(1)) for sol in runs)
    assert np.log2(coarse / fine) == pytest.approx(2, abs=0.05)
    assert runs[0].stats.backend == "unrolled"
    assert problems.spin_chain().solve(method=method, dt=0.2).max_drift["energy"] < 1e-13
    with pytest.raises(ValueError, match="piece"):
        problems.spin_chain(7).solve(method=method)


@pytest.mark.parametrize("options", [TIGHT, {"method": "magnus6", "dt": 0.02}])
@pytest.mark.parametrize("levels", [2, 3])
def test_rabi_oscillations(levels, options):
    problem = problems.schrodinger(levels, larmor=1.0, rabi=0.5, frequency=1.2)
    sol, (Jz, drive, _, _) = problem.solve(**options), problem.args
    flipped = 0.25 / 0.29 * np.sin(np.sqrt(0.29) * sol.t / 2) ** 2
    assert_allclose(sol.observed["populations"][:, -1], flipped ** (levels - 1), atol=1e-9)
    t = sol.t_final
    assert_allclose(sol.final, expm(-1.2j * t * Jz) @ expm(-1j * t * (drive - 0.2 * Jz)), atol=1e-9)


def hermitian(kind):
    real, imaginary = np.random.default_rng(3).standard_normal((2, 4, 4))
    matrix = real + 1j * imaginary if kind is complex else real
    return matrix + matrix.conj().T


@pytest.mark.parametrize("kind", [float, complex])
def test_toda_is_the_qr_factorization_of_an_exponential(kind):
    # Symes 1982.
    start = hermitian(kind)
    Q, R = np.linalg.qr(expm(0.5 * start))
    Q = Q * np.sign(np.diag(R).real)
    sol = problems.toda(start).replace(t_span=(0, 0.5)).solve(**TIGHT)
    assert_allclose(sol.final, Q.conj().T @ start @ Q, atol=1e-10)


def test_toda_and_brockett_sort_the_eigenvalues():
    eigenvalues = 2 - 2 * np.cos(np.pi * np.arange(1, 5) / 5)
    assert_allclose(problems.toda().solve().final, np.diag(eigenvalues[::-1]), atol=1e-7)
    assert_allclose(problems.brockett().solve().final, np.diag(eigenvalues), atol=1e-7)
    sol = problems.brockett(weights=[2, 4, 1, 3]).solve()
    assert_allclose(sol.final, np.diag(eigenvalues[[1, 3, 0, 2]]), atol=1e-7)
    assert np.diff(sol.observed["alignment"]).min() > -1e-12


def test_brockett_is_the_double_bracket():
    H, N = hermitian(complex), np.diag([1.0, 3, 2, 7])
    omega, inner = lo.flows.brockett(0, H, np.diag(N)), H @ N - N @ H
    assert_allclose(omega @ H - H @ omega, H @ inner - inner @ H, atol=1e-12)


def test_the_lyapunov_exponents_of_lorenz():
    # Sprott, Chaos and Time-Series Analysis. Means over this span scatter by about 0.002.
    problem = problems.lyapunov().replace(t_span=(0, 10_000))
    exponents = problem.solve(dt=problem.dt, save="final").observed["exponents"][-1]
    assert_allclose(exponents, [0.906, 0, -14.572], atol=0.01)
    assert exponents.sum() == pytest.approx(-41 / 3, abs=1e-9)


def test_the_largest_exponents_of_a_linear_system():
    matrix = np.array([[-3.0, 1, 2], [0, -1, 1], [0, 0, -0.2]])
    system = lo.Problem(lambda t, x, A: A @ x, (0, 1000), np.ones(3), (matrix,))
    sol = problems.lyapunov(system, lambda t, x, A: A, k=2).solve()
    assert_allclose(sol.observed["exponents"][-1], [-0.2, -1], atol=0.01)


def test_kepler_obeys_keplers_equation():
    sol = problems.kepler(0.6, orbits=2).solve(**TIGHT)
    anomaly = newton(lambda x: x - 0.6 * np.sin(x) - sol.t, sol.t, tol=1e-13)
    wanted = np.stack([np.cos(anomaly) - 0.6, 0.8 * np.sin(anomaly)], axis=1)
    assert_allclose(sol.y[0], wanted, atol=1e-9)
    assert_allclose([sol.observed[name][0] for name in ("energy", "angular_momentum")], [-0.5, 0.8])


def test_the_pieces_of_kepler_make_verlet():
    problem, h = problems.kepler().replace(t_span=(0, 1)), 0.05
    q, p = problem.y0
    for _ in range(20):
        p = p - h / 2 * q / np.linalg.norm(q) ** 3
        q = q + h * p
        p = p - h / 2 * q / np.linalg.norm(q) ** 3
    sol = problem.solve(method=lo.Splitting([lo.flows.kepler_kick, lo.flows.kepler_drift]), dt=h)
    assert sol.stats.backend == "unrolled"
    assert_allclose(sol.final, (q, p), atol=1e-13)


def test_arenstorfs_orbit_closes():
    problem = problems.arenstorf()
    assert_allclose(problem.solve(**TIGHT).final, problem.y0, atol=1e-7)


def test_pleiades_reaches_the_reference_of_the_ivp_test_set():
    x = [0.3706139143970502, 3.237284092057233, -3.222559032418324, 0.6597091455775310,
         0.3425581707156584, 1.562172101400631, -0.7003092922212495]  # fmt: skip
    y = [-3.943437585517392, -3.271380973972550, 5.225081843456543, -2.590612434977470,
         1.198213693392275, -0.2429682344935824, 1.091449240428980]  # fmt: skip
    assert_allclose(problems.pleiades().solve(**TIGHT).final[0].T, [x, y], atol=1e-9)


def test_the_shortest_periodic_orbit_of_lorenz():
    # Viswanath 2003, the orbit AB.
    start = [-13.763610682134, -19.578751942452, 27]
    sol = problems.lorenz().replace(y0=start, t_span=(0, 1.5586522107162)).solve(**TIGHT)
    assert_allclose(sol.final, start, atol=1e-9)


def test_the_limit_cycle_of_van_der_pol():
    # Hairer, Norsett and Wanner, sec. I.16.
    peak = lo.Event(lambda t, y, mu: y[1], direction=-1)
    sol = problems.van_der_pol().replace(t_span=(0, 50)).solve(events=peak, **TIGHT)
    assert np.diff(sol.t_events[0])[-1] == pytest.approx(6.6632868593231, abs=1e-9)
    assert sol.y_events[0][-1, 0] == pytest.approx(2.00861986087484, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "argument", "value"),
    [
        ("rigid_body", "inertia", (1, 2, 0)), ("rigid_body", "momentum", (1, 2)),
        ("heavy_top", "weight", (0, 0, np.nan)), ("spherical_pendulum", "n", 0),
        ("spherical_pendulum", "masses", (1, 2, 3)), ("spin_chain", "n", 2.5),
        ("schrodinger", "levels", 1), ("schrodinger", "rabi", 1j),
        ("toda", "matrix", [[1, 2], [3, 4]]), ("brockett", "matrix", np.ones((2, 3))),
        ("brockett", "weights", (1, 2)), ("lyapunov", "k", 4), ("lyapunov", "system", "lorenz"),
        ("kepler", "eccentricity", 1), ("lorenz", "rho", "28"), ("van_der_pol", "mu", -1),
    ],
)  # fmt: skip
def test_a_bad_argument_is_named(name, argument, value):
    with pytest.raises((ValueError, TypeError), match=f"{argument} must"):
        getattr(problems, name)(**{argument: value})


def test_a_users_flow_may_have_the_name_of_a_module(monkeypatch):
    mine = lo.Flow(lambda t, y: -y)
    monkeypatch.setitem(lo.definition.REGISTRY, "svd", mine)
    assert lo.flows.svd is mine
