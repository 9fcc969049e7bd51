from typer.testing import CliRunner

import krigo as kg
from krigo.cli import app


def test_the_command_reads_a_study_by_either_of_its_files(tmp_path, monkeypatch, read):
    monkeypatch.chdir(tmp_path)
    toml = 'goal = "minimize"\n[variables]\nx = { low = 0.0, high = 1.0 }\n'
    (tmp_path / "wing.toml").write_text(toml)
    kg.Study({"x": (0.0, 1.0)}, kg.Minimize(), path="wing.krigo").ask(2)
    for arguments, name in [("wing.toml -o out.html", "out.html"), ("wing.krigo", "wing.html")]:
        run = CliRunner().invoke(app, f"report {arguments}")
        assert (run.exit_code, run.output) == (0, f"Wrote {name}\n")
        text = read((tmp_path / name).read_text("utf-8")).text
        assert text.startswith("wing")
        assert "2 pending" in text

    run = CliRunner().invoke(app, "report wing.toml -o nowhere/wing.html")
    assert run.exit_code == 2
    assert "no folder 'nowhere'" in run.output
