"""The build backend of the repository's top folder: maturin, run in this one."""

import os
from pathlib import Path

from maturin import *  # noqa: F403

os.chdir(Path(__file__).parent)
