"""Attempts and checks on other machines. The run's log stays with its supervisor."""

from importlib.util import find_spec

from loopwright.errors import Unready
from loopwright.process import extras

if find_spec("temporalio") is None:
    raise Unready("workers need the `workers` extra.", extras.how_to_install("workers"))
