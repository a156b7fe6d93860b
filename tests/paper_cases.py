"""The papers' values (each says if it is printed or computed apart), and their study scripts."""

import importlib
import json
import sys
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
VALUES = json.loads((HERE / "paper_values.json").read_text(encoding="utf-8"))


def value(name):
    found = VALUES[name]["value"]
    return found if isinstance(found, dict) else np.array(found)


def study(name):
    sys.path.insert(0, str(HERE.parent / "studies"))
    try:
        return importlib.import_module(name)
    finally:
        sys.path.pop(0)


def gaussian(rng, shape, dtype=float):
    x = rng.standard_normal(shape)
    return x + 1j * rng.standard_normal(shape) if dtype is complex else x


def haar(rng, rows, columns, dtype=float):
    return np.linalg.qr(gaussian(rng, (rows, columns), dtype))[0]


def close(actual, expected, atol):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=atol)
