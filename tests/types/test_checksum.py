import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import distboost

KEYS = """
from distboost.executors.ray.actors import installed_version
from distboost.kernels.features.filters import draw_filters
print(draw_filters.__qualname__, installed_version(), sep="\\n")
"""


@pytest.mark.parametrize(("edited", "recompiles"), [("types/filters.py", True), ("features/haar.py", False)])
def test_an_edit_changes_the_nodes_check_and_the_key_of_the_kernels_that_it_reaches(edited, recompiles, tmp_path):
    ignored = shutil.ignore_patterns("__pycache__", "mnist")
    package = shutil.copytree(Path(distboost.__file__).parent, tmp_path / "distboost", ignore=ignored)

    def keys():
        return subprocess.check_output([sys.executable, "-c", KEYS], cwd=tmp_path).splitlines()

    before = keys()
    (package / edited).write_text((package / edited).read_text() + "# edited\n")
    assert [old != new for old, new in zip(before, keys(), strict=True)] == [recompiles, True]
