import subprocess
import sys
from importlib.metadata import version

from typer.testing import CliRunner

from krigo.cli import app


def test_the_version():
    result = CliRunner().invoke(app, ["--version"])
    assert (result.exit_code, result.output) == (0, f"krigo {version('krigo')}\n")


def test_help_loads_no_numerical_library():
    script = """
import sys
from krigo.cli import app
for line in "--help", "demo --help", "run --help", "--version":
    app(line.split(), prog_name="krigo", standalone_mode=False)
print(sorted({"numpy", "scipy", "pandas", "matplotlib"} & set(sys.modules)))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.count("Usage: krigo") == 3
    assert run.stdout.splitlines()[-2:] == [f"krigo {version('krigo')}", "[]"]
