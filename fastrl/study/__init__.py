"""A study as data: read from TOML, a dict or objects, validated, and expanded into its grid of settings."""

from fastrl.study.design import Design
from fastrl.study.measures import Measures
from fastrl.study.settings import Problem, Setting

__all__ = ["Design", "Measures", "Problem", "Setting"]
