import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_the_tuned_svm_is_accurate_and_within_its_limit(tmp_path, monkeypatch, capsys):
    example, picture = runpy.run_path(str(EXAMPLES / "tune_svm.py")), tmp_path / "svm.png"
    monkeypatch.setattr(sys, "argv", ["tune_svm.py", "--budget", "7", "--plot", str(picture)])
    best = example["main"]()
    plt.close("all")

    again = example["train"](**best.params)
    assert again["error rate"] == best.value < 0.08
    assert again["support vectors"] <= example["MOST_SUPPORT_VECTORS"]
    assert (best.trials["support vectors"] > example["MOST_SUPPORT_VECTORS"]).any()
    assert "7 runs ok" in capsys.readouterr().out
    assert picture.read_bytes().startswith(b"\x89PNG")
