"""The walkthrough's commands run, in their order, and end as the page says."""

import re
import shlex
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "walkthrough.md"


def test_the_walkthrough(sever):
    blocks = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", PAGE.read_text(encoding="utf-8"))
    statuses = []
    for language, block in blocks:
        if language == "csv":
            Path("decisions.csv").write_text(block)
        elif language == "py":
            exec(compile(block, PAGE.name, "exec"), {})
        else:
            for line in block.replace("\\\n", "").splitlines():
                program, *words = shlex.split(line, comments=True)
                assert program == "sever"
                statuses.append(int(line.partition("# exits with ")[2] or 0))
                sever(words, status=statuses[-1])
    assert set(statuses) == {0, 1}
