import pytest

from sever.tables import read_table


@pytest.fixture
def read(tmp_path):
    """Save text as a file, and read it."""

    def read(content):
        (tmp_path / "input").write_text(content, encoding="utf-8")
        return read_table(tmp_path / "input")

    return read
