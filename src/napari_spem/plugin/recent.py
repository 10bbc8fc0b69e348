"""The particles file last used in a viewer, which the next widget to open begins with."""

from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

latest_particles: WeakKeyDictionary[Any, Path] = WeakKeyDictionary()
