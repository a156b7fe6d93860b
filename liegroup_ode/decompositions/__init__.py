"""The SVD and joint diagonalization as ready tools."""

from .joint import JointDiagonalization, joint_diagonalize
from .singular import SVD, svd
from .stopping import ConvergenceWarning

__all__ = ["SVD", "ConvergenceWarning", "JointDiagonalization", "joint_diagonalize", "svd"]
