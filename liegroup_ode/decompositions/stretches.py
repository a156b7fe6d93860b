"""Follow a flow in short stretches of Cayley steps, between which its data may change."""

from typing import Any

from ..definition import Flow
from ..problem import Prepared, Problem


class Stretches:
    """The steps have length one: the caller sets the pace by scaling the flow's data.

    One prepared run serves every stretch, so the shapes must stay those of the first.
    """

    def __init__(self, flow: Flow, length: int) -> None:
        self.flow, self.length = flow, length
        self._run: Prepared | None = None

    def advance(self, y: Any, args: tuple[Any, ...], steps: int) -> Any:
        self._run = self._run or Problem(self.flow, (0, self.length), y, args).prepare(
            method="lie_euler:cayley", dt=1.0, save="final", monitor=False, check_start=False
        )
        return self._run(y0=y, args=args, t_span=None if steps == self.length else (0, steps)).final
