import subprocess
import sys

from perpetuum.agents import hook


def test_a_hook_that_cannot_write_says_so_in_one_line(tmp_path):
    variables = {"PERPETUUM_TERMINAL": str(tmp_path / "gone")}
    command = [sys.executable, "-I", "-S", hook.__file__]
    done = subprocess.run(command, input="{}", env=variables, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr == "perpetuum: the keeper could not be told: No such file or directory.\n"
