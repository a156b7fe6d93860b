"""Where a flow settles, and the eigenvalues of its linearisation there."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .perturbations import random_tangent
from .reference import Reference
from .subject import Subject

AT_REST, SLOWED = 1e-10, 0.1  # of the peak speed
MAX_IMPLICIT = 1000  # numbers in a state
MAX_DOUBLINGS, MAX_SETBACKS, MAX_STEPS = 16, 3, 20_000
DIFFERENCES = [10.0**-k for k in range(5, 14)]  # of the state's size
DENSE = 400  # numbers in a state; beyond it only the extreme eigenvalues are found
NEUTRAL = 1e-6  # of the spectral radius


def speed(subject: Subject, vector: np.ndarray) -> float:
    with np.errstate(all="ignore"):
        return float(np.linalg.norm(subject.velocity(subject.t1, vector)))


def peak_speed(reference: Reference) -> float:
    """Along the path; a start at rest gets a speed whose share `AT_REST` is just above rounding."""
    subject = reference.subject
    path = zip(
        [subject.t0, *reference.times], [subject.start.value, *reference.states], strict=True
    )
    speeds = [float(np.linalg.norm(subject.velocity(t, subject.pack(y)))) for t, y in path]
    return max(*speeds, 1e-4 * max(reference.scales) / subject.dt)


def settle(reference: Reference) -> np.ndarray | None:
    """Follow the flow past the end for as long as it slows down; the packed state of rest."""
    rest, slowed = _follow(reference, reference.method, MAX_STEPS)
    # On a stiff flow an explicit method runs out of steps, or jitters at its tolerance.
    if rest is None and slowed and reference.subject.size <= MAX_IMPLICIT:
        rest, _ = _follow(reference, "scipy:Radau", MAX_STEPS // 10)
    return rest


def _follow(reference: Reference, method: str, max_steps: int) -> tuple[np.ndarray | None, bool]:
    """The state of rest if it is reached, and whether the flow has all but stopped."""
    subject, y, peak = reference.subject, reference.states[-1], peak_speed(reference)
    goal, t = AT_REST * peak, subject.t1
    slowest, setbacks = speed(subject, subject.pack(y)), 0
    # One stretch is always run: a driven flow may be at rest for a moment only.
    for doubling in range(MAX_DOUBLINGS):
        end = t + subject.direction * subject.length * 2**doubling / 4
        try:
            run = subject.solve(
                method, y, (t, end), rtol=1e-13, atol=1e-15 * max(reference.scales),
                t_eval=[end], max_steps=max_steps,
            )  # fmt: skip
        except (ValueError, ArithmeticError, LookupError):  # the flow ends with its span
            return None, False
        t, y = end, run.final
        now = speed(subject, subject.pack(y))
        if run.success and now <= goal:
            return subject.pack(y), True
        slowest, setbacks = min(now, slowest), setbacks + (now >= slowest)
        if setbacks >= MAX_SETBACKS or not run.success:
            break
    return None, now < SLOWED * peak


class Spectrum(NamedTuple):
    """The tangent space is invariant, so the modes split into those along and across it."""

    along: np.ndarray
    across: np.ndarray

    @property
    def radius(self) -> float:
        return float(abs(np.concatenate(self)).max(initial=0))

    def active(self, modes: np.ndarray) -> np.ndarray:
        """These modes without repeats, and without the neutral ones."""
        unit = self.radius or 1.0
        return np.unique(np.round(modes[abs(modes) > NEUTRAL * unit] / unit, 8)) * unit

    @property
    def attraction(self) -> str:
        if not len(self.across):
            return "unknown"
        rates, zero = self.across.real, NEUTRAL * self.radius
        if rates.max() > zero:
            return "repels"
        if rates.max() < -zero:
            return "attracts"
        return "attracts in part" if rates.min() < -zero else "neutral"


def linearise(subject: Subject, at: np.ndarray, size: float) -> Spectrum:
    """By central differences of the field. `size` is that of the state."""

    def quotient(share: float, v: np.ndarray) -> np.ndarray:
        step = share * size / (np.linalg.norm(v) or 1.0)
        ahead, behind = (subject.velocity(subject.t1, at + s * v) for s in (step, -step))
        return (ahead - behind) / (2 * step)

    # The field may bend on a scale far below the state's: take a step that agrees with a shorter.
    direction, gaps = np.random.default_rng(1).standard_normal(subject.size), {}
    for share in DIFFERENCES:
        with np.errstate(all="ignore"):
            coarse, fine = quotient(share, direction), quotient(share / 3, direction)
        gaps[share] = float(np.linalg.norm(coarse - fine) / (np.linalg.norm(fine) or 1.0))
        if gaps[share] < 1e-7:
            break
    derivative = partial(quotient, min(gaps, key=lambda x: np.nan_to_num(gaps[x], nan=np.inf)))

    rng, curved = np.random.default_rng(0), [part for part in subject.space.parts if part.curved]
    if subject.size > DENSE and all(part.manifold.defines("lift") for part in curved):
        return _extremes(subject, at, derivative, rng)
    jacobian = np.column_stack([derivative(v) for v in np.eye(subject.size)])
    samples = np.column_stack([random_tangent(subject, at, rng) for _ in range(subject.size + 10)])
    basis, weights, _ = np.linalg.svd(samples)
    rank = int((weights > 1e-7 * weights[0]).sum())
    blocks = basis[:, :rank], basis[:, rank:]
    return Spectrum(*(np.linalg.eigvals(b.T @ jacobian @ b).astype(complex) for b in blocks))


def _extremes(
    subject: Subject, at: np.ndarray, derivative: Callable[[np.ndarray], np.ndarray], rng: Any
) -> Spectrum:
    """Arnoldi's method finds the outermost eigenvalues first, and they set the step."""
    point = subject.parts(at)

    def normal(v: np.ndarray) -> np.ndarray:
        rows = zip(subject.space.parts, point, subject.parts(v), strict=True)
        return subject.pack(
            tuple(p.each(p.manifold.normal, y, x) if p.curved else 0 * x for p, y, x in rows)
        )

    def ritz_values(project: Callable[[np.ndarray], np.ndarray], count: int = 80) -> np.ndarray:
        basis, images = np.zeros((2, count, subject.size))
        v = project(rng.standard_normal(subject.size))
        k, scale = 0, 0.0
        while k < count and np.linalg.norm(v) > NEUTRAL * scale:
            basis[k] = v / np.linalg.norm(v)
            images[k] = v = project(derivative(basis[k]))
            k, scale = k + 1, max(scale, float(np.linalg.norm(v)))
            for _ in range(2):
                v = project(v - basis[:k].T @ (basis[:k] @ v))
        values, vectors = np.linalg.eig(basis[:k] @ images[:k].T)
        residuals = np.linalg.norm(v) * abs(vectors[-1:]).ravel()
        # One that has not converged may lie outside the spectrum, where it would seem unstable.
        return values[(values.real <= 0) | (residuals <= NEUTRAL * scale)].astype(complex)

    return Spectrum(ritz_values(lambda v: v - normal(v)), ritz_values(normal))
