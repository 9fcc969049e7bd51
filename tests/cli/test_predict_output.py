from typer.testing import CliRunner

from krigo.cli import app


def test_predict_replaces_its_own_output_but_not_untold_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def krigo(line):
        return CliRunner().invoke(app, line.split()).exit_code

    (tmp_path / "lab.toml").write_text(
        'goal = "minimize"\n[variables]\nt = { low = 0, high = 9 }\n'
    )
    (tmp_path / "past.csv").write_text("t,value\n1,4\n3,1\n7,5\n")
    (tmp_path / "inputs.csv").write_text("t\n2\n")
    (tmp_path / "new.csv").write_text(untold := "t,value\n5,2\n")
    assert krigo("tell lab.toml past.csv --past") == 0

    assert [krigo("predict lab.toml inputs.csv -o out.csv") for _ in range(2)] == [0, 0]
    assert krigo("predict lab.toml inputs.csv -o new.csv") != 0
    assert (tmp_path / "new.csv").read_text() == untold
