"""Tests that need more than Python: container engines, Slurm, or a package index."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def folder():
    """Scratch space that an ordinary user can enter too."""
    path = Path(tempfile.mkdtemp(prefix="affectdyn-"))
    path.chmod(0o755)
    yield path
    if not os.environ.get("KEEP"):
        shutil.rmtree(path, ignore_errors=True)
