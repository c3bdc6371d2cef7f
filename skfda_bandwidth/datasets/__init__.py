"""Data sets that come with the package."""

from ._tecator import load_tecator

__all__ = ["load_tecator"]
