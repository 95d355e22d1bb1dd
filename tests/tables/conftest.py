import time
from pathlib import Path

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


@pytest.fixture(scope="module")
def capped():
    """Let a fuzzed parser have two more GiB and two more minutes of CPU, and no more."""
    status = Path("/proc/self/statm")
    if not status.exists():
        yield
        return
    import resource

    size = int(status.read_text().split()[0]) * resource.getpagesize()
    caps = {resource.RLIMIT_AS: size + 2**31, resource.RLIMIT_CPU: int(time.process_time()) + 120}
    before = {kind: resource.getrlimit(kind) for kind in caps}
    for kind, cap in caps.items():
        if before[kind][0] == resource.RLIM_INFINITY:
            resource.setrlimit(kind, (cap, before[kind][1]))
    yield
    for kind, limits in before.items():
        resource.setrlimit(kind, limits)
