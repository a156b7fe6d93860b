"""Ready problems. Each function returns a `Problem`, and all its arguments have defaults."""

from .rigid_bodies import rigid_body
from .svd import hm_ambient, hm_body, wh2, wh3, wh4

__all__ = ["hm_ambient", "hm_body", "rigid_body", "wh2", "wh3", "wh4"]
