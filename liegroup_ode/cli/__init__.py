"""The command line: arguments and files in, tables out."""

from .program import main

__all__ = ["main"]
