"""The report as a place to work, in a real browser."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sever import audit_table
from sever.cli import main

ROWS = "#review tbody tr"


@pytest.fixture(scope="module")
def html(make_audit):
    """Rows 0 to 7 are removed, and 8 to 19 are for review."""
    return make_audit(90, 8, 12).to_html()


def column(page, name):
    names = page.locator("#review th").all_text_contents()
    return page.locator(f"{ROWS} td:nth-child({names.index(name) + 1})").all_text_contents()


def download(page):
    with page.expect_download() as started:
        page.click("#download")
    assert started.value.suggested_filename == "decisions.csv"
    return started.value.path()


def decisions(page):
    with download(page).open(encoding="utf-8-sig", newline="") as file:
        header, *records = csv.reader(file)
    assert header == ["line", "id", "decision", "check"]
    assert all(check[0].isalpha() for *_, check in records)
    return {int(line): (id, decision) for line, id, decision, _ in records}


def test_sort_search_and_filter(visit, html):
    page = visit(html)
    assert column(page, "flat") == [f"f{i}" for i in range(20)]
    for name, values in [("area", 20 + np.arange(20) * 37 % 101), ("floor", np.arange(20) % 7 - 2)]:
        for sign in (1, -1):
            page.locator("#review th").get_by_text(name).click()
            assert list(map(int, column(page, name))) == sorted(values)[::sign]
    page.locator("#review th").get_by_text("flat").click()
    page.fill("#search", "F1 suspect")
    assert column(page, "flat") == ["f1"]
    page.fill("#search", "")
    page.select_option("#group", "r0")
    page.select_option("#source0", label="C")
    assert column(page, "flat") == ["f8", "f11", "f14", "f17"]


def test_rows_groups_and_sources_are_decided_and_survive_a_reload(visit, html):
    page = visit(html)
    page.get_by_role("group", name="Group 0", exact=True).get_by_text("Drop 8").click()
    page.locator(ROWS).nth(1).get_by_text("Keep").click()
    page.locator(ROWS).nth(3).get_by_text("Drop").click()
    # A source that stands out goes whole, with its rows that are not flagged.
    page.get_by_role("group", name="lab C").get_by_text("Drop 30").click()
    page.click("#keep-all")
    page.click("#undo")
    page.reload()
    dropped = {0, 2, 4, 5, 6, 7, *range(2, 90, 3)}
    assert decisions(page) == {1: ("f1", "keep")} | {i: (f"f{i}", "drop") for i in dropped}
    page.select_option("#state", "keep")
    assert column(page, "flat") == ["f1"]
    assert page.locator(f"{ROWS} [aria-pressed=true]").all_text_contents() == ["Keep"]


def test_the_keyboard_alone(visit, html):
    page = visit(html)
    page.get_by_role("group", name="Review group 0").get_by_text("Show").press("Enter")
    for key in ["k", "d", "ArrowDown", "d", "k", "z", "ArrowUp", "ArrowUp", "c", "/", "f", "9"]:
        page.keyboard.press(key)
    assert decisions(page) == {8: ("f8", "keep"), 9: ("f9", "drop")}
    assert column(page, "flat") == ["f9"]


def test_users_text_stays_text_in_the_page_and_the_file(visit, make_audit):
    labels = ["=1+1", "-2", "@x", "+1", 'a,"b"\nc', "</script><b>bold</b>", "Zoë;=1"]
    page = visit(make_audit(30, 4, 3, labels).to_html())
    assert column(page, "flat") == [label.replace("\n", " ") for label in labels]
    assert not page.locator("#review b").count()
    page.click("#drop-all")
    written = [id for id, _ in decisions(page).values()]
    assert written == ["'" + label for label in labels[:4]] + labels[4:]


def test_earlier_decisions_are_carried_on(visit, make_audit):
    page = visit(make_audit(30, 2, 1, trusted=[28], excluded=[29]).to_html())
    page.locator(ROWS).first.get_by_text("Drop").click()
    assert decisions(page) == {0: ("f0", "drop"), 28: ("f28", "keep"), 29: ("f29", "drop")}


def test_without_scripts_on_a_phone(visit, html):
    page = visit(html, width=360, scripts=False)
    assert page.locator(f"{ROWS}:visible").count() == 20
    assert not page.locator("button:visible, input:visible, select:visible").count()
    assert page.locator("svg:visible").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_more_rows_than_are_listed(visit, make_audit):
    page = visit(make_audit(6000, 100, 5100).to_html(), width=360)
    assert "5,000 of the 5,200 flagged rows are listed" in page.inner_text("#review > p")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator(ROWS).last.press("ArrowDown")
    assert column(page, "flat")[0] == "f50"
    page.select_option("#group", "r0")
    page.click("#keep-all")
    assert list(decisions(page)) == list(range(100, 5200))


def test_the_command_takes_the_download(visit, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"ref": [f"-0{i}" for i in range(200)], "area": rng.uniform(20, 99, 200)})
    table["rent"] = 10 * table["area"] + rng.uniform(-20, 20, 200)
    table.loc[[3, 5], "rent"] *= 100
    table.round(1).to_csv("flats.csv", index=False)
    command = ["audit", "flats.csv", "--target", "rent", "--id", "ref", "--out", "out", "--json"]
    for ref, word, flags in [("-03", "Drop", []), ("-05", "Keep", ["--decisions", "d.csv"])]:
        assert main(command + flags) == 0
        page = visit(Path("out/report.html").read_text("utf-8"))
        assert ("-03" in column(page, "ref")) == (not flags)
        row = page.locator(ROWS).nth(column(page, "ref").index(ref))
        assert "off by a factor of 100" in row.inner_text()
        row.get_by_text(word).click()
        Path("d.csv").write_bytes(download(page).read_bytes())
    capsys.readouterr()
    assert main([*command, "--decisions", "d.csv"]) == 0
    assert json.loads(capsys.readouterr().out)["n_excluded"] == 1
    assert list(pd.read_csv("out/rows.csv")["suspect"][[3, 5]]) == [True, False]


def test_a_table_takes_the_download_from_an_estimators_report(visit, make_audit):
    audit = make_audit(40, 2, 1)
    page = visit(audit.to_html())
    page.locator(ROWS).nth(0).get_by_text("Drop").click()
    page.locator(ROWS).nth(2).get_by_text("Drop").click()
    frame = audit.to_frame()[["actual"]].assign(area=np.arange(40) % 9)[::-1]
    again = audit_table(frame, "actual", decisions=download(page))
    assert list(frame.index[again.excluded]) == ["f2", "f0"]
