import shlex

import pytest

from distboost.cli.main import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and gives its output or, if it is to fail, its one line of error."""
    monkeypatch.chdir(tmp_path)

    def command(line, code=0):
        try:
            assert main(shlex.split(line)) == code
        except SystemExit as ended:
            assert ended.code == code
        out, err = capsys.readouterr()
        assert not code or len(err.splitlines()) == 1
        return err if code else out

    return command
