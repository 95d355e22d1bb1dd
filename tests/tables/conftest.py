import pytest

from sever.tables import apply_schema, infer_schema, read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it."""

    def read(content, **options):
        path = tmp_path / "input"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


@pytest.fixture
def column(read):
    """Type the given cells as the column "v" of a table; return the schema and the data."""

    def column(cells, **options):
        rows = "".join(f"{cell}\t{i * 7 % 5}.5\t{'ab'[i % 2]}\n" for i, cell in enumerate(cells))
        table = read("v\tw\ty\n" + rows, **options)
        schema = infer_schema(table, "y")
        return schema, apply_schema(schema, table)

    return column
