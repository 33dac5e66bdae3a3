"""`scaldbook demo`. The browser tests start JupyterLab through it."""

import sys

import pytest

from scaldbook.cli import main
from tests.notebook.support import assert_counts_were_written, true_counts


def test_the_headless_run_keeps_the_users_edits(folder, cluster, capsys):
    demo = folder / "scaldbook-demo"
    demo.mkdir()
    (demo / "tutorial.ipynb").write_text("edited")
    main(["demo", "--no-browser", "--run"])
    top = [line.split() for line in capsys.readouterr().out.splitlines()[1:-1]]
    assert top == [[word, str(n)] for word, n in true_counts().most_common(10)]
    assert_counts_were_written(demo)
    assert (demo / "tutorial.ipynb").read_text() == "edited"


def test_without_jupyterlab_it_names_the_extra(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "jupyterlab", None)
    with pytest.raises(SystemExit, match=r"scaldbook\[lab\]"):
        main(["demo"])
    assert not (folder / "scaldbook-demo").exists()


def test_a_folder_that_cannot_be_made(folder):
    with pytest.raises(SystemExit, match=r"scaldbook: .*alice\.txt"):
        main(["demo", "--run", "--dir", "sample_data/alice.txt"])
