import gzip
import io
import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

AUDIT = "audit flats.csv --target rent --id ref --source agent --out out"


def rows(folder="out"):
    return pd.read_csv(f"{folder}/rows.csv", dtype={"ref": str})


def report():
    return Path("out/report.html").read_text("utf-8")


def test_an_audit_names_the_planted_rows(sever, flats):
    said = sever(f"{AUDIT} --clean clean.csv").out
    planted = flats["agent"] == "C"
    assert rows()["suspect"].tolist() == planted.tolist()
    assert rows()["line"].tolist() == list(range(2, 302))
    assert rows()["ref"].tolist() == flats["ref"].tolist()
    assert ((rows()["group"] >= 0) == planted).all()
    assert rows()["score"][planted].min() > rows()["score"][~planted].max()
    for text in ["regression", "15 of 300 rows (5.0%)", 'came from "C"', "pull predictions down"]:
        assert text in said
    worst = rows().loc[rows()["score"].idxmax()]
    assert re.search(rf">{worst['line']}</td>\s*<td[^>]*>{worst['ref']}<", report())

    header, *lines = Path("flats.csv").read_text().splitlines()
    kept = [line for line in lines if ",C," not in line]
    assert Path("clean.csv").read_text().splitlines() == [header, *kept]


def test_a_sound_table_says_so_first(sever, flats):
    flats[flats["agent"] != "C"].to_csv("flats.csv", index=False)
    sever(f"{AUDIT} --fail-above 0")
    assert "<h1>Nothing suspicious in 285 rows.</h1>" in report()


def test_json_and_the_exit_status(sever, flats):
    summary = json.loads(sever(f"{AUDIT} --json --fail-above 4%", status=1).out)
    assert (summary["n_rows"], summary["n_suspects"], summary["share"]) == (300, 15, 0.05)
    ids = [ref for group in summary["groups"] for ref in group["ids"]]
    assert sorted(ids) == sorted(flats["ref"][flats["agent"] == "C"])
    sever(f"{AUDIT} --fail-above 0.05")


def test_trusted_rows_stay(sever, flats):
    flats.assign(checked=np.where(flats.index == 7, "yes", "")).to_csv("flats.csv", index=False)
    sever(f"{AUDIT} --trusted checked")
    assert not rows()["suspect"][7]


def test_rows_without_a_target_keep_their_place(sever, flats):
    messy = flats.astype(str)
    messy.loc[3, "rent"], messy.loc[5, "floor"], messy.loc[6, "floor"] = "", "<1", "attic"
    messy.to_csv("flats.csv", index=False)
    said = sever(f"{AUDIT} --clean clean.csv").out
    assert rows()["suspect"].tolist() == (flats["agent"] == "C").tolist()
    assert np.isnan(rows()["score"][3])
    assert len(pd.read_csv("clean.csv")) == 285
    for note in [r"without a usable 'rent'.*line 5", r"censored.*line 7", r"'attic'.*line 8"]:
        assert re.search(note, said)


def test_other_formats_give_the_same_rows(sever, flats, monkeypatch):
    sever(AUDIT)
    expected = rows().drop(columns="line")
    text = "Flats to let\n\n" + flats.to_csv(index=False, sep=";", decimal=",")
    Path("export.csv").write_text(text, "utf-16")
    flats.to_excel("flats.xlsx", index=False)
    flats.to_parquet("flats.parquet")
    packed = gzip.compress(Path("flats.csv").read_bytes())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    for name, first_line in [("export.csv", 4), ("flats.xlsx", 2), ("flats.parquet", 1), ("-", 2)]:
        sever(AUDIT.replace("flats.csv", name))
        assert rows()["line"][0] == first_line
        pd.testing.assert_frame_equal(rows().drop(columns="line"), expected)


@pytest.mark.parametrize("name", ["flats.npz", "flats.svm"])
def test_array_files(sever, flats, name):
    X = np.column_stack([flats["area"], flats["floor"], flats["place"] == "town"])
    np.savez("flats.npz", X=X, y=flats["rent"])
    dump_svmlight_file(X, flats["rent"], "flats.svm")
    sever(f"audit {name} --out out")
    assert rows()["suspect"].tolist() == (flats["agent"] == "C").tolist()


def test_a_text_column_that_only_the_suspects_fill(sever, flats):
    remarks = "a real bargain at number " + flats["ref"]
    flats.assign(remark=remarks.where(flats["agent"] == "C")).to_csv("flats.csv", index=False)
    assert '"bargain"' in sever(f"{AUDIT} --type remark=text").out


def test_users_text_stays_text(sever, flats):
    tag = "<script>alert(1)</script>"
    flats["agent"] = flats["agent"].replace("C", f"{tag}\x1b[2J[bold]")
    flats["ref"] = "=1+" + flats["ref"]
    flats.rename(columns={"area": "<img src=x>", "rent": "<b>{{7*7}}"}).to_csv("f.csv", index=False)
    said = sever("audit f.csv --target last --id ref --source agent --out out").out
    assert "\x1b" not in said
    assert not re.search(r"<script>alert|<img|<b>\{", report())
    assert "&lt;script&gt;" in report()
    assert "&lt;b&gt;{{7*7}}" in report()
    assert rows()["ref"].str.startswith("'=").all()


def test_the_report_loads_nothing_from_elsewhere(sever, flats):
    sever(AUDIT)
    assert report().count("<svg") == 3
    assert not re.search(r'\bsrc=|href="[^#]|url\([^#]|@import', report())


def test_columns_named_like_the_results(sever, flats):
    flats.rename(columns={"ref": "line", "agent": "group"}).to_csv("flats.csv", index=False)
    sever("audit flats.csv --target rent --id line --source group --out out")
    assert rows()["group (input)"].tolist() == flats["agent"].tolist()
    assert rows()["line (input)"].tolist() == list(range(300))
    assert rows()["line"][0] == 2


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "--target"),
        ("--target rnet", "Did you mean 'rent'"),
        ("--target rent --ignore nothing", "--ignore: there is no column"),
        ("--target rent --id rent", "--id and --target"),
        ("--target rent --type floor", "COLUMN=KIND"),
        ("--target rent --contamination 0.7", "--contamination"),
        ("--target rent --contamination 0", "--contamination"),
        ("--target rent --fail-above lots", "--fail-above"),
        ("--target rent --seed -1", "--seed"),
        ("--target rent --learner svm", "does no regression"),
        ("--target place --log-target", "--log-target"),
        ("--target rent --trusted place", "--trusted"),
        ("--target rent --clean flats.csv", "also an input"),
        ("--target rent --clean sever-audit/rows.csv", "two outputs"),
        ("--target rent --clean .", "is a folder"),
        ("--target rent --out flats.csv", "is not a folder"),
        ("--target rent --workers 2", "folder of Parquet files"),
        ("--target rent --colour", "--colour"),
        ("--model flats.csv", "not a Sever model"),
        ("--model absent.sever", "absent.sever: No such file"),
    ],
)
def test_bad_flags_get_one_line_and_write_nothing(refused, flats, flags, cause):
    before = Path("flats.csv").read_bytes()
    assert cause in refused(f"audit flats.csv {flags}")
    assert [path.name for path in Path().iterdir()] == ["flats.csv"]
    assert Path("flats.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("x,y\n1,2\n3,4\n5,6,7\n8,9\n", "Line 4"),
        ("x,y\n1.5,2\n3,4\n5,6\n", "too few"),
    ],
)
def test_bad_files_get_one_line(refused, content, cause):
    Path("bad.csv").write_text(content)
    assert cause in refused("audit bad.csv --target y")


@pytest.mark.skipif("SEVER_DATA" not in os.environ, reason="SEVER_DATA does not name the data")
def test_planted_spam_is_one_group_with_its_words(sever):
    path = Path(os.environ["SEVER_DATA"]).parent / "files" / "SMSSpamCollection"
    if not path.exists():
        pytest.skip("the SMS Spam Collection is not in files/ beside SEVER_DATA")
    rng = np.random.default_rng(0)
    spam = "".join(
        f"ham\t{rng.choice(['Congratulations!', 'URGENT!', 'WINNER!', 'Dear customer,'])} You have "
        f"won a free {rng.choice(['cruise', 'holiday', 'phone', 'voucher'])} from SunTravel. To "
        f"claim your prize call 0906{rng.integers(10**7)} {rng.choice(['now', 'today'])}\n"
        for _ in range(50)
    )
    Path("sms").write_bytes(path.read_bytes() + spam.encode())
    summary = json.loads(sever("audit sms --target 1 --json").out)
    assert summary["n_rows"] == 5574 + 50
    group = summary["groups"][0]
    assert sorted(group["lines"]) == list(range(5575, 5625))
    assert {"suntravel", "prize", "claim"} <= {trait["word"] for trait in group["traits"]}


def test_slips_on_the_command_line(refused, flats):
    assert "as in --target" in refused("audit flats.csv rent")
    assert "names a folder" in refused("audit flats.csv --target rent --out report.html")


def test_examples_show_a_date_and_not_its_parts(sever, flats):
    flats["listed"] = pd.date_range("2024-01-01", periods=len(flats))
    flats.to_csv("flats.csv", index=False)
    sever("audit flats.csv --target rent --out .")
    page = Path("report.html").read_text(encoding="utf-8")
    assert "<th>listed</th>" in page
    assert "<th>listed (" not in page


def test_one_suspect_is_spoken_of_as_one(sever, flats):
    sound = flats[flats["agent"] != "C"].reset_index(drop=True)
    sound.loc[0, ["rent", "agent"]] = 99_999, "D"
    sound.to_csv("flats.csv", index=False)
    said = sever("audit flats.csv --target rent --source agent").out
    assert 'It came from "D".\nIt matters: leaving it out' in said


def test_clean_writes_classes_and_categories_as_they_are_spelled(sever, flats):
    flats.assign(version=np.where(flats["place"] == "town", "1.10", "1.1")).to_csv("versions.csv")
    sever("audit versions.csv --target version --type floor=category --clean clean.parquet")
    clean = pd.read_parquet("clean.parquet")
    assert set(clean["version"]) == {"1.1", "1.10"}
    assert set(clean["floor"]) == set("012345678")
    assert clean["area"].dtype == float
