"""Compile one function as a solve would, and hold its kernel to plain Python."""

import numpy as np

from liegroup_ode.jit import Slot, evaluate, layout_of, tree_leaves, tree_map
from liegroup_ode.jit.backends.python import Live
from liegroup_ode.jit.backends.snapshot import Snapshot
from liegroup_ode.jit.function import Site, compile_function
from liegroup_ode.jit.host import LANES


def random(*shape, kind="f", seed=0):
    real, imag = np.random.default_rng([seed, *shape]).standard_normal((2, *shape))
    return real + 1j * imag if kind == "c" else real


def slots(value):
    return tree_map(lambda x: Slot(np.shape(x), "c" if np.iscomplexobj(x) else "f"), value)


class Compiled:
    """It is compiled at (0.5, y) alone, so the library's own comparison sees no other point."""

    def __init__(self, function, y, *args, backend=None):
        self.function, self.args = function, args
        self.snapshots = Snapshot(function), Snapshot(args)
        site = Site("f", *self.snapshots, {}, layout_of(Slot()), layout_of(slots(y)), slots,
                    lambda: [(0.5, y)])  # fmt: skip
        compiled = compile_function(site, backend, "test")
        self.callee, self.backend, self.reason = compiled[:3]

    def inputs(self, t, y):
        self.live = Live(self.function, self.args, {})
        function, args = self.snapshots
        return t, y, tuple(args.leaves), (self.live.handle, tuple(function.leaves))

    def __call__(self, t, y):
        return evaluate(self.callee, *self.inputs(t, y))

    def on_lanes(self, points):
        columns = [
            [layout.pack(x) for layout, x in zip(self.callee.inputs, self.inputs(*at), strict=True)]
            for at in points
        ]
        output = np.empty((self.callee.output.size, LANES))
        buffers = [np.stack(buffer, axis=1) for buffer in zip(*columns, strict=True)]
        self.callee.kernel(LANES).bind(buffers, output)()
        return [self.callee.output.unpack(column.copy()) for column in output.T]

    def plain(self, t, y):
        y = tree_map(lambda x: np.array(x)[()], y)
        with np.errstate(all="ignore"):
            return self.function(np.float64(t), y, *self.args)

    def check(self, t, y, found=None, tolerance=1e-12):
        with np.errstate(all="ignore"):
            found = self(t, y) if found is None else found
        pairs = zip(tree_leaves(found), tree_leaves(self.plain(t, y)), strict=True)
        for i, (value, wanted) in enumerate(pairs):
            wanted = np.asarray(wanted) * 1.0
            assert value.shape == wanted.shape, f"result {i}"
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
            np.testing.assert_allclose(value, wanted, 0, tolerance * scale, err_msg=f"result {i}")

    def check_everywhere(self, state, lanes=True, tolerance=1e-12):
        """At new points, one by one and side by side. `state(seed)` makes a state."""
        points = [(0.4 * seed - 1.3, state(seed)) for seed in range(1, LANES + 1)]
        for point in points:
            self.check(*point, tolerance=tolerance)
        if lanes and self.callee.vectorizes:
            for point, found in zip(points, self.on_lanes(points), strict=True):
                self.check(*point, found, tolerance)
