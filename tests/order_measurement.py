"""Measure the order of a method, at the steps and between them."""

import numpy as np
from geometry_cases import BUILDERS, case, flat, parts, reference

import liegroup_ode as lo

FORWARD, BACKWARD = (0.0, 2.0), (2.0, 0.0)
STEP_COUNTS = (512, 360, 256, 180, 128, 90, 64, 50, 40, 32, 25, 20, 16, 13, 10, 8, 6, 5, 4, 3, 2)
MOST_STEPS = {5: 512, 7: 90, 8: 64}  # by order; 180 for the others
FLOOR = 1e-14  # of the root mean square error; the reference is good to about 1e-15
FITTED = 3


def tableau_of(method):
    method = lo.get_method(method)
    return getattr(method.method if isinstance(method, lo.Projected) else method, "tableau", None)


def rounding_floor(method):
    """Weights of mixed sign amplify rounding: those of vern8 add up to 90 in magnitude."""
    tableau = tableau_of(method)
    return FLOOR * (max(1, abs(tableau.b).sum() / 3) if tableau else 1)


def errors_by_step(problem, method, exact):
    """Rows of (h, error at the steps, error between them), as near the floor as possible."""
    (t0, t1), rows = problem.t_span, []
    most = MOST_STEPS.get(lo.get_method(method).order, 180)
    for count in (count for count in STEP_COUNTS if count <= most and len(rows) < FITTED):
        h = (t1 - t0) / count
        steps = np.arange(count)[:, None]
        times = t0 + (t1 - t0) * ((steps + [0.3, 0.6, 1]) / count).ravel()
        sol = problem.solve(method=method, dt=abs(h), t_eval=times)
        squares = np.mean(abs(flat(sol.y, times.shape) - exact(times)) ** 2, axis=1).reshape(-1, 3)
        errors = np.sqrt([squares[:, 2].mean(), squares[:, :2].mean()])
        if errors.min() > rounding_floor(method):
            rows.append((abs(h), *errors))
    assert len(rows) == FITTED
    return np.array(rows)


def leading_power(problem, method, exact):
    """The p for which a h^p + b h^(p+1) fits the error at two times best, with vectors a and b.

    The pairs of order 5 are tuned to make a small, so that b bends their slopes, either way.
    """
    (t0, t1), steps, errors = problem.t_span, [], []
    times = np.array([(t0 + t1) / 2, t1])
    for count in (n for n in STEP_COUNTS if n % 2 == 0 and n <= 256 and len(steps) < 4):
        sol = problem.solve(method=method, dt=abs(t1 - t0) / count, t_eval=times)
        error = (flat(sol.y, (2,)) - exact(times)).ravel()
        if np.sqrt(np.mean(abs(error) ** 2)) > 10 * rounding_floor(method):
            steps.append([1 / count])
            errors.append(error)
    h, sizes = np.array(steps) / np.max(steps), np.linalg.norm(errors, axis=1, keepdims=True)

    def misfit(p):
        basis = np.linalg.qr(h ** [p, p + 1] / sizes).Q
        return np.linalg.norm(errors / sizes - basis @ (basis.T @ (errors / sizes)))

    return min(np.arange(1, 9, 0.02), key=misfit)


def measured_orders(problem, method, exact):
    """(order, dense order)"""
    logs = np.log(errors_by_step(problem, method, exact))
    order, dense_order = np.polyfit(logs[:, 0], logs[:, 1:], 1)[0]
    if lo.get_method(method).order == 5:
        order = leading_power(problem, method, exact)
    return order, dense_order


def assert_orders(problem, method, exact, at_least=False):
    record = lo.get_method(method)
    declared = record.order, record.dense_order
    for found, order in zip(measured_orders(problem, method, exact), declared, strict=True):
        allowance = 0.25 if order < 6 else 0.5
        assert found >= order - allowance
        assert at_least or found <= order + allowance


def variants():
    """Every method of our own, in each chart and with and without projection."""
    for name in lo.method_names():
        method = lo.get_method(name)
        if isinstance(method, lo.RKMK):
            yield from (f"{name}:exp", f"{name}:cayley")
        elif method.takes_dt:
            yield from (name, *[f"{name}:project"] * (not method.keeps_manifold))


def applies(method, name):
    given = case(name)
    rows = zip(parts(given.manifold), parts(given.generator), parts(given.y0), strict=True)
    curved = [row for row in rows if not isinstance(row[0], lo.Euclidean)]
    if method.endswith(":cayley"):
        return not any(isinstance(m, lo.SpecialUnitary) and y.shape[-1] > 2 for m, _, y in curved)
    if method.endswith(":project"):
        return not any(isinstance(m, lo.Orbit) for m, _, _ in curved)
    if method.startswith("magnus"):
        return bool(curved) and all(generator for _, generator, _ in curved)
    if method.startswith("isospectral"):
        return all(isinstance(m, lo.Isospectral) for m, _, _ in curved)
    return True


def full_product():
    return [(method, name) for name in BUILDERS for method in variants() if applies(method, name)]


def posed(method, name, span):
    """The problem of a case, linear if the method needs that, and its exact solution."""
    linear = lo.get_method(method).needs_linear_flow
    return case(name).problem(span, linear), reference(name, span, linear)
