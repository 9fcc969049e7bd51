import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

from krigo.cli.sheets.cells import SheetError
from krigo.cli.sheets.workbook import is_workbook

PROJECT = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text("utf-8"))


def uninstall(package, monkeypatch):
    for name in [package, *(name for name in sys.modules if name.startswith(f"{package}."))]:
        monkeypatch.setitem(sys.modules, name, None)


@pytest.mark.parametrize(("extra", "package"), [("sklearn", "scikit-learn"), ("optuna", "optuna")])
def test_an_integration_says_what_to_install(extra, package, monkeypatch):
    uninstall(extra, monkeypatch)
    for name in [name for name in sys.modules if name.startswith(f"krigo.integrations.{extra}")]:
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(ModuleNotFoundError, match=f"pip install {package}$"):
        import_module(f"krigo.integrations.{extra}")
    assert PROJECT["project"]["optional-dependencies"][extra][0].startswith(package)


@pytest.mark.parametrize(("extra", "old"), [("sklearn", "1.8.0"), ("optuna", "4.5.0")])
def test_an_integration_names_the_version_that_it_needs(extra, old, monkeypatch):
    monkeypatch.setattr(import_module(extra), "__version__", old)
    monkeypatch.delitem(sys.modules, f"krigo.integrations.{extra}", raising=False)
    package, floor = PROJECT["project"]["optional-dependencies"][extra][0].split(">=")
    with pytest.raises(ImportError, match=f"needs {package} {floor} or later, not {old}"):
        import_module(f"krigo.integrations.{extra}")


def test_a_workbook_says_what_to_install_and_csv_needs_nothing(monkeypatch):
    uninstall("openpyxl", monkeypatch)
    with pytest.raises(SheetError, match=r"batch\.xlsx needs openpyxl: pip install"):
        is_workbook(Path("batch.xlsx"))
    assert not is_workbook(Path("batch.csv"))
