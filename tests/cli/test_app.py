import subprocess
import sys
from importlib.metadata import version

import pytest
from typer.testing import CliRunner

from krigo.cli import app


def test_the_version():
    result = CliRunner().invoke(app, ["--version"])
    assert (result.exit_code, result.output) == (0, f"krigo {version('krigo')}\n")


@pytest.mark.parametrize(
    "arguments", [["--help"], ["demo", "--help"], ["run", "--help"], ["--version"]]
)
def test_help_loads_no_numerical_library(arguments):
    script = (
        "import sys; from krigo.cli import app; app(prog_name='krigo', standalone_mode=False);"
        "print(sorted({'numpy', 'scipy', 'pandas', 'matplotlib'} & set(sys.modules)))"
    )
    run = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    )
    assert "krigo" in run.stdout
    assert run.stdout.splitlines()[-1] == "[]"
