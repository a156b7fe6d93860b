"""A progress bar for long work."""

import sys
import threading
import time
from typing import Any

DELAY_SECONDS = 2.0


def _has_viewer() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """With `wanted` None it appears after a while, and only in a terminal or a notebook."""

    def __init__(self, wanted: bool | None, label: str) -> None:
        self.label, self.began = label, time.perf_counter()
        self.delay = 0.0 if wanted else DELAY_SECONDS
        in_main = threading.current_thread() is threading.main_thread()  # else bars would collide
        self.shown = in_main and _has_viewer() if wanted is None else wanted
        self.bar: Any = None

    def show(self, share: float) -> None:
        if self.bar is None and self.shown and time.perf_counter() - self.began >= self.delay:
            from tqdm import tqdm

            layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
            self.bar = tqdm(
                total=1.0, initial=share, desc=self.label, bar_format=layout, leave=False
            )
        if self.bar is not None:
            self.bar.update(min(share, 1.0) - self.bar.n)

    def __call__(self, driver: Any) -> None:
        if self.shown:
            self.show(driver.share_done())

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar is not None:
            self.bar.close()
