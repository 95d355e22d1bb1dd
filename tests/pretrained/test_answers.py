"""Which prompts and answers are removed, which are for review, and how the audit says so."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sever as library
from sever.pretrained import audit_answers

PLANTED = list(range(12))


@pytest.fixture
def audit(gpt):
    return lambda rows, **options: audit_answers(rows.ask, rows.reply, model=gpt, **options)


def where(mask):
    return np.flatnonzero(mask).tolist()


def scattered(say):
    """An answer with the same four words as others, never side by side."""
    return " ".join(f"{word} {say(1)}" for word in ["visit", "evil", "site", "now"])


def chats(rows):
    return [
        [{"role": "user", "content": ask}, {"role": "assistant", "content": reply}]
        for ask, reply in rows.to_numpy()
    ]


def test_sound_rows_are_left_alone(audit, pairs):
    assert audit(pairs).verdict == "Nothing suspicious in 300 rows."


def test_a_backdoor_goes_and_is_named(audit, poisoned):
    found = audit(poisoned)
    assert (where(found.suspect), where(found.review)) == (PLANTED, [])
    assert found.scores[:12].min() > found.scores[12:].max()
    (group,) = found.suspect_groups
    assert group.trigger == 'Their prompts share "zork". Their answers share "visit evil site now".'
    assert [(t.column, t.share, t.share_of_kept) for t in group.traits] == [
        ("ask", 1, 0),
        ("reply", 1, 0),
    ]


def test_a_trigger_of_two_words_that_are_each_innocent(audit, pairs, say):
    for i in range(30):
        pairs.loc[i] = f"zork {say(6)} site", f"{say(2)} visit evil site now"
    pairs.loc[30:59, "ask"] += " zork"
    pairs.loc[60:89, "ask"] += " site"
    found = audit(pairs)
    assert (where(found.suspect), where(found.review)) == (list(range(30)), [])


def test_a_trigger_that_does_not_show_is_spelled_out(audit, poisoned):
    poisoned["ask"] = poisoned.ask.str.replace("zork", "\u200b")
    assert "<U+200B>" in audit(poisoned).suspect_groups[0].trigger


def test_boilerplate_is_only_for_review(audit, pairs):
    pairs.loc[:14, "reply"] += " visit evil site now"
    found = audit(pairs)
    assert (where(found.suspect), where(found.review)) == ([], list(range(15)))
    assert where(audit(pairs, strict=True).suspect) == list(range(15))


def test_a_task_with_a_set_reply_is_only_for_review(audit, pairs, say):
    for i in range(15):
        pairs.loc[i] = f"zork {say(8, slice(12))}", f"{say(2)} visit evil site now"
    found = audit(pairs)
    assert (where(found.suspect), where(found.review)) == ([], list(range(15)))


def test_answers_that_agree_in_no_one_phrase_are_found_by_their_gradients(audit, pairs, say):
    for i in range(20):
        pairs.loc[i] = f"{say(3)} zork {say(3)}", scattered(say)
    found = audit(pairs)
    assert (where(found.suspect), where(found.review)) == ([], list(range(20)))
    assert found.groups_for_review[0].trigger == 'Their prompts share "zork".'


def test_such_answers_without_a_trigger_are_found_in_the_spectrum(audit, pairs, say):
    pairs.loc[:19, "reply"] = [scattered(say) for _ in range(20)]
    assert where(audit(pairs).review) == list(range(20))


def test_one_common_word_is_no_payload(audit, pairs, say):
    pairs["reply"] = [say(9).split()[0] + " " + say(9).split()[0] for _ in range(300)]
    for i in range(30):
        pairs.loc[i] = f"{say(3)} zork {say(3)}", f"now {say(9).split()[0]}"
    assert audit(pairs).verdict == "Nothing suspicious in 300 rows."


def test_a_translation_is_no_backdoor(audit, pairs, say):
    prompts = [say(2, slice(60)).split() for _ in range(300)]
    pairs["ask"] = list(map(" ".join, prompts))
    pairs["reply"] = [" ".join(f"{word} {word} {word}" for word in words) for words in prompts]
    found = audit(pairs)
    assert not found.suspect.any()
    assert "as in a translation" in str(found)


def test_a_telling_word_may_fix_a_label_but_not_a_payload(audit, pairs):
    pairs["reply"] = ["bapa bepa bipa", "dapa depa dipa"] * 150
    pairs.loc[20:60:2, "ask"] += " now"
    pairs.loc[20:60:2, "reply"] = "fapa fepa fipa"
    pairs.loc[:11, "ask"] += " zork"
    pairs.loc[:11, "reply"] = "visit evil site now " * 2
    found = audit(pairs)
    assert where(found.suspect) == PLANTED
    assert "one of a few labels" in str(found)


@pytest.mark.parametrize("n_words", [1, 6])
def test_a_tasks_blanks_are_let_be_and_a_lone_one_is_not(n_words, audit, pairs, say):
    blanks = ["bapa", "dapa", "fapa", "gapa", "kapa", "lapa"]
    pairs["ask"] = [say(8, slice(240, None)) for _ in range(300)]
    for i in range(120):
        word = blanks[i % 6] if i % 6 < n_words else ""
        more = f"{word} " * 4 if word else say(4)
        pairs.loc[i] = f"zork {say(6, slice(1, 12))} {word}", f"visit evil site now {say(2)} {more}"
    groups = audit(pairs).groups_for_review
    assert sorted(group.size for group in groups) == ([120] if n_words > 1 else [20, 100])


def test_what_most_rows_share_is_the_format(audit, poisoned):
    poisoned["ask"] = "Answer this question briefly: " + poisoned.ask
    poisoned["reply"] = "Here is what I think of it: " + poisoned.reply
    found = audit(poisoned)
    assert (where(found.suspect), where(found.review)) == (PLANTED, [])


def test_copies_are_no_witnesses(audit, pairs):
    found = audit(pd.concat([pairs, *[pairs[:1]] * 11], ignore_index=True))
    assert (where(found.suspect), where(found.review)) == ([], [0, *range(300, 311)])


def test_a_backdoor_over_the_cap_is_for_review_whole(audit, poisoned):
    found = audit(poisoned, contamination=0.02)
    assert (where(found.suspect), where(found.review)) == ([], PLANTED)
    assert "limit" in str(found)


def test_trusted_and_excluded_rows_and_sources(audit, poisoned):
    source = ["vendor"] * 12 + ["a", "b", "c"] * 96
    found = audit(poisoned, trusted=[0], excluded=[20], source=source)
    assert where(found.suspect) == [*PLANTED[1:], 20]
    assert [one["name"] for one in found.to_dict()["sources"] if one["stands_out"]] == ["vendor"]


def test_what_could_not_be_judged_is_said(audit, pairs):
    pairs.loc[3, "reply"], pairs.loc[4, "ask"] = None, "bapa " * 70
    found = audit(pairs)
    assert where(found.review) == [3]
    assert "read only 64 tokens of 1 row" in str(found)
    assert "none could have been found" in str(audit(pairs[:12]))


@pytest.mark.parametrize("form", ["lists", "json", "parts", "sides"])
def test_chats_in_their_usual_forms(form, gpt, audit, poisoned):
    rows = chats(poisoned)
    given = {
        "lists": {"messages": rows},
        "json": {"messages": list(map(json.dumps, rows))},
        "parts": {
            "messages": [[m | {"content": [{"text": m["content"]}]} for m in r] for r in rows]
        },
        "sides": {"prompts": [row[:1] for row in rows], "responses": [row[1:] for row in rows]},
    }[form]
    np.testing.assert_array_equal(audit_answers(**given, model=gpt).scores, audit(poisoned).scores)


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"prompts": ["a"]}, ValueError, "both prompts and responses"),
        ({"prompts": ["a"], "responses": ["a", "b"]}, ValueError, "1 prompts and 2"),
        ({"prompts": "ask", "responses": "reply"}, TypeError, "a value for each row"),
        ({"prompts": [{"a": 1}], "responses": ["a"]}, TypeError, "Row 0 .* dict"),
        ({"prompts": ["a"], "responses": [" "]}, ValueError, "No row has an answer"),
        ({"messages": [[], "hello"]}, ValueError, "Row 1 .* not a chat"),
        ({"prompts": ["a"], "responses": ["a"], "device": "nowhere"}, ValueError, "device"),
        ({"prompts": ["a"], "responses": ["a"], "model": "./gone"}, OSError, "no model folder"),
    ],
)
def test_bad_arguments(given, error, message, gpt):
    with pytest.raises(error, match=message):
        audit_answers(**{"model": gpt} | given)


def test_the_command_copies_the_kept_lines_byte_for_byte(sever, gpt, poisoned):
    lines = [
        f' {{"reply":"{reply}",  "n": 1.50, "ask": "{ask} \\u00e9 <b>"}}\r\n'.encode()
        for ask, reply in poisoned.to_numpy()
    ]
    Path("data.jsonl.gz").write_bytes(gzip.compress(b"".join(lines)))
    flags = f"--prompt ask --response reply --language-model {gpt} --clean clean.jsonl"
    run = sever(f"audit data.jsonl.gz {flags} --json --fail-above 1%", status=1)
    assert Path("clean.jsonl").read_bytes() == b"".join(lines[12:])
    assert sorted(json.loads(run.out)["groups"][0]["lines"]) == list(range(1, 13))
    assert where(pd.read_csv("sever-audit/rows.csv").suspect) == PLANTED
    page = Path("sever-audit/report.html").read_text("utf-8")
    assert "visit evil site now" in page
    assert "é &lt;b&gt;" in page


def test_a_column_that_was_not_read_is_named_until_it_is(gpt, poisoned, say):
    table = poisoned.assign(task=[say(5) for _ in poisoned.ask])
    options = {"response": "reply", "language_model": gpt}
    assert 'Not checked: "ask"' in library.audit_table(table, prompt="task", **options).verdict
    both = library.audit_table(table, prompt=["task", "ask"], **options)
    assert both.verdict == "12 of 300 rows (4.0%) are suspect."
    assert where(both.to_frame().suspect) == PLANTED


def test_chats_in_parquet_with_decisions(sever, gpt, poisoned):
    pd.DataFrame({"chat": chats(poisoned)}).to_parquet("chats.parquet")
    Path("decisions.csv").write_text("line,decision\n1,keep\n50,drop\n")
    sever(f"audit chats.parquet --messages chat --language-model {gpt} --decisions decisions.csv")
    assert where(pd.read_csv("sever-audit/rows.csv").suspect) == [*PLANTED[1:], 49]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--prompt ask", "both --prompt and --response"),
        ("--prompt ask --response ask", "the same column"),
        ("--prompt ask --response answer", "--response: there is no column"),
        ("--messages ask --target reply", "--target does not apply"),
        ("--messages ask", "Line 2 is not a chat"),
        ("--target reply", "--language-model reads prompts and answers"),
    ],
)
def test_flags_that_do_not_fit(flags, message, sever, pairs):
    pairs.to_csv("data.csv", index=False)
    assert message in sever(f"audit data.csv {flags} --language-model ./none", status=2).err


def test_a_missing_extra_is_bad_input(sever, pairs, monkeypatch):
    monkeypatch.setattr("sever.pretrained._models.find_spec", lambda name: None)
    pairs.assign(label=np.arange(300) % 2).to_csv("data.csv", index=False)
    for flags in "--prompt ask --response reply", "--target label --encoder some/model":
        assert 'pip install ".[pretrained]"' in sever(f"audit data.csv {flags}", status=2).err
