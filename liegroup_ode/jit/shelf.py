"""A bounded cache for values that are made from more than their key."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class Shelf(Generic[Value]):
    def __init__(self, size: int) -> None:
        self._place: Callable[[Any], list[Value]] = lru_cache(size)(lambda _key: [])

    def get(self, key: Any, make: Callable[..., Value], *arguments: Any) -> Value:
        place = self._place(key)
        if not place:
            place.append(make(*arguments))
        return place[0]
