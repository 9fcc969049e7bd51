import os
import shutil
import subprocess

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_rgb

from krigo.plots.canvas import RED

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --enable-logging=stderr --window-size=900,3000"
)


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_a_browser_shows_the_text_and_the_pictures(awkward, tmp_path, read):
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    options = [
        *QUIET.split(),
        *["--no-sandbox"] * as_root,
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--screenshot={tmp_path / 'page.png'}",
        "--dump-dom",
    ]
    run = subprocess.run(
        [CHROMIUM, *options, awkward[1].as_uri()],
        capture_output=True,
        encoding="utf-8",
        check=True,
        timeout=120,
    )
    page = read(run.stdout)
    assert "<script>document.title = 1</script>" in page.text
    assert "script" not in page.tags
    assert "default-src 'none'" in run.stdout
    # The console would report anything that the policy had to block.
    assert "CONSOLE" not in run.stderr
    # Only the pictures use this colour.
    pixels = plt.imread(tmp_path / "page.png")[..., :3]
    assert (np.abs(pixels - to_rgb(RED)).max(axis=2) < 0.02).sum() > 100
