"""The protocol of a manifold: a group of matrices, and how it acts on a point."""

from typing import Any

import numpy as np

from .algebra import Array, adjoint, as_array, safe_norm, skew
from .matrix_functions import cayley1, expm1, skew_cayley1, skew_expm1


class Manifold:
    """A manifold on which a group of matrices acts. Subclass it for a manifold of your own.

    Define `defect`, and `lift` if flows give dY/dt and not a generator. By default the group acts
    by multiplication from the left; for another left action define both `velocity` and `act`.
    Each method is written for one point, in NumPy style, and is compiled as a flow is. One that
    cannot be compiled runs in Python, with a warning.

    Attributes
    ----------
    ndim : int
        The number of axes of one point. Axes before these are copies.
    generators : tuple
        The values of ``generator=`` that flows on it may use.
    """

    ndim = 2
    generators: tuple[str | None, ...] = (None, "spatial")
    default_dtype: type = float

    def defect(self, y: Array) -> Array:
        """How far `y` is from the manifold; zero on it. Of an array, the norm is taken."""
        raise NotImplementedError

    def lift(self, y: Array, v: Array) -> Array:
        """An element of the Lie algebra whose `velocity` at `y` is the tangent vector `v`."""
        raise NotImplementedError

    def project(self, y: Array) -> Array:
        """The point of the manifold nearest to `y`. Only ``:project`` methods need it."""
        raise NotImplementedError(f"{self!r} has no projection")

    def velocity(self, omega: Array, y: Array) -> Array:
        """dY/dt under the algebra element `omega`."""
        return omega @ y

    def act(self, e: Array, y: Array) -> Array:
        """The change of `y` under the group element I + `e`."""
        return e @ y

    def algebra(self, omega: Array) -> Array:
        """The nearest element of the Lie algebra. A generator must not differ from it."""
        return omega

    def check(self, shape: tuple[int, ...], is_complex: bool) -> None:
        """Raise ValueError if no point has this shape and type."""

    def random(self, shape: Any, rng: Any = None, dtype: Any = None) -> np.ndarray:
        """A random point, or an array of them.

        Parameters
        ----------
        shape : int or tuple of int
            Axes before those of one point are independent copies.
        rng : int or numpy.random.Generator, optional
        dtype : {float, complex}, optional
            Complex by default on the unitary groups, and real elsewhere.
        """
        noise = gaussian(shape, rng, dtype or self.default_dtype)
        lead = noise.shape[: self.copy_axes(noise.shape, np.iscomplexobj(noise), "shape")]
        points = [self.from_noise(noise[index]) for index in np.ndindex(lead)]
        return np.reshape(points, noise.shape)

    def from_noise(self, noise: np.ndarray) -> np.ndarray:
        """The random point that belongs to an array of normal deviates."""
        if not self.defines("project"):
            raise TypeError(f"random points of {self!r} need its project() or from_noise()")
        return self.project(noise)

    # The rest has defaults that are right for every group; overriding it only saves time.

    def generator_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (shape[0], shape[0])

    def generator_matrix(self, generator: Array) -> Array:
        return generator

    def normal(self, y: Array, v: Array) -> Array:
        """The part of `v` that no motion on the manifold can have."""
        return v - self.velocity(self.algebra(self.lift(y, v)), y)

    def restore(self, y: Array) -> Array:
        """`project`, for a point that is near the manifold."""
        return self.project(y)

    def determinant_error(self, y: Array) -> Array:
        """|det - 1|, where `defect` misses the sign. No step changes it; a start is checked."""
        return 0.0

    def has_cayley(self, shape: tuple[int, ...]) -> bool:
        """Whether the Cayley transform stays in the group."""
        return False

    def bracket(self, a: Array, b: Array) -> Array:
        return a @ b - b @ a

    def expm1(self, omega: Array) -> Array:
        return expm1(omega)

    def cayley1(self, omega: Array) -> Array:
        return cayley1(omega)

    def defines(self, method: str) -> bool:
        default = getattr(Manifold, method, None) or getattr(Orbit, method)
        return getattr(type(self), method, default) is not default

    def copy_axes(self, shape: tuple[int, ...], is_complex: bool, label: str) -> int:
        """How many leading axes of an array of points count its copies."""
        count = len(shape) - self.ndim
        try:
            if count < 0:
                raise ValueError(f"it needs {self.ndim} axes, not shape {shape}")
            self.check(shape[count:], is_complex)
        except ValueError as error:
            raise ValueError(f"{label} does not fit {self!r}: {error}") from None
        return count

    def as_points(self, y: Any) -> Array:
        """`y` as an array, if it has the shape and the type of a point or of several."""
        y = as_array(y)
        self.copy_axes(y.shape, np.iscomplexobj(y), "y")
        return y

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({settings})"


class Euclidean(Manifold):
    """No constraint: any scalar or array."""

    def defect(self, y: Array) -> float:
        return 0.0

    def project(self, y: Array) -> Array:
        return y

    def copy_axes(self, shape: tuple[int, ...], is_complex: bool, label: str) -> int:
        return 0


class UnitaryAction(Manifold):
    """A manifold whose group is orthogonal or unitary, so that its algebra is skew."""

    def algebra(self, omega: Array) -> Array:
        return skew(omega)

    def has_cayley(self, shape: tuple[int, ...]) -> bool:
        return True

    def bracket(self, a: Array, b: Array) -> Array:
        product = a @ b
        return product - adjoint(product)

    def expm1(self, omega: Array) -> Array:
        return skew_expm1(omega)

    def cayley1(self, omega: Array) -> Array:
        return skew_cayley1(omega)


class Orbit(Manifold):
    """The orbit through the start: the points with the same `casimirs`."""

    def casimirs(self, y: Array) -> Array:
        """The functions of a point that the group leaves unchanged, as a vector."""
        raise NotImplementedError

    def defect(self, y: Array, start: Any = None) -> Array:
        """The distance between the Casimirs of `y` and those of `start`, for each copy."""
        if start is None:
            raise TypeError(f"{self!r} is the orbit through a start: call defect(y, start)")
        y, start = np.broadcast_arrays(y, start)
        lead = y.shape[: self.copy_axes(y.shape, np.iscomplexobj(y), "y")]
        gaps = [safe_norm(self.casimirs(y[i]) - self.casimirs(start[i])) for i in np.ndindex(lead)]
        return np.reshape(gaps, lead)[()]

    def from_noise(self, noise: np.ndarray) -> np.ndarray:
        return noise  # every point has an orbit


def gaussian(shape: Any, rng: Any, dtype: Any) -> np.ndarray:
    rng = np.random.default_rng(rng)
    real = rng.standard_normal(shape)
    return real + 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else real
