"""``--encoder``: texts, images and folders of them, from the audit to a prediction."""

import base64
import io
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sever as library

COLOURS = ["red", "green", "blue"]
WRONG = [0, 1, 2]


@pytest.fixture
def notes(say):
    """Save notes.csv: texts on two topics, of which the first three have the wrong label."""
    topics = np.arange(200) % 2
    texts = [say(20, slice(8 * topic, 8 * topic + 8)) for topic in topics]
    topics[WRONG] ^= 1
    table = pd.DataFrame({"text": texts, "topic": np.array(["cats", "dogs"])[topics]})
    table.to_csv("notes.csv", index=False)
    return table


@pytest.fixture
def photos(paint):
    """Save photos/COLOUR/NUMBER.png, with three red ones first in the folder of the blue."""
    rows = [(f"{c}/{i:02}.png", c) for c in sorted(COLOURS) for i in range(40)]
    for i, (name, colour) in enumerate(rows):
        Path("photos", colour).mkdir(parents=True, exist_ok=True)
        Path("photos", name).write_bytes(paint(0 if i in WRONG else COLOURS.index(colour)))
    return pd.DataFrame(rows, columns=["file", "colour"])


def worst(rows=None):
    rows = pd.read_csv("sever-audit/rows.csv") if rows is None else rows
    return sorted(np.argsort(-rows.score.to_numpy())[:3])


def report():
    return Path("sever-audit/report.html").read_text("utf-8")


def test_texts_are_judged_by_their_vectors_and_shown_as_texts(sever, bert, notes):
    run = sever(f"audit notes.csv --target topic --encoder {bert} --strict --clean clean.csv")
    assert worst() == WRONG
    assert notes.text[0] in report()
    assert "text[" not in report() + run.out
    kept = notes[~pd.read_csv("sever-audit/rows.csv").suspect]
    assert pd.read_csv("clean.csv").to_numpy().tolist() == kept.to_numpy().tolist()


def test_a_model_file_brings_its_encoder(sever, bert, notes):
    sever(f"fit notes.csv --target topic --encoder {bert} --model topic.sever")
    notes[["text"]].to_csv("new.csv", index=False, header=False)
    sever("predict topic.sever new.csv --header 0 --device cpu")
    truth = ["cats", "dogs"] * 100
    assert pd.read_csv("predictions.csv").prediction.tolist() == truth
    model = library.load("topic.sever")
    assert model.predict(notes.rename(columns=str.upper)).tolist() == truth
    assert worst(model.screen(notes).to_frame()) == WRONG


def test_an_encoder_may_move_but_not_change(sever, bert, save, notes):
    shutil.copytree(bert, "here")
    sever("fit notes.csv --target topic --encoder here --model topic.sever")
    Path("here").rename("there")
    assert "--encoder" in sever("predict topic.sever notes.csv", status=2).err
    assert len(library.load("topic.sever").predict(notes, encoder="there")) == 200
    other = save("BertModel", seed=1)
    refusal = sever(f"predict topic.sever notes.csv --encoder {other}", status=2).err
    assert "gives other vectors" in refusal


def test_a_folder_of_images_is_a_table(sever, vit, photos):
    Image = pytest.importorskip("PIL.Image")
    Path("photos/red/99.png").write_text("no image")
    Path("photos/red/about.txt").touch()
    Path("photos/red/.hidden.png").touch()
    run = sever(f"audit photos --encoder {vit}")
    rows = pd.read_csv("sever-audit/rows.csv")
    assert rows.image.tolist() == [*photos.file, "red/99.png"]
    assert worst(rows[:120]) == WRONG
    assert re.search(r"1 image that cannot be read.*line 121.*99\.png", run.out)
    assert "Skipped 1 file" in run.out
    shown = re.search(r'<td class="picture"><img src="data:image/jpeg;base64,([^"]+)', report())
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(shown[1]))))
    assert pixels.mean(axis=(0, 1)).argmax() == COLOURS.index("red")


def test_images_that_lie_in_no_class_are_refused(sever, paint):
    Path("loose").mkdir()
    Path("loose/a.png").write_bytes(paint(0))
    assert "a folder named after its class" in sever("audit loose", status=2).err


def test_a_model_of_images_labels_a_folder_without_classes(sever, vit, photos):
    sever(f"fit photos --encoder {vit} --model colour.sever")
    sever("predict colour.sever photos/blue")
    found = pd.read_csv("predictions.csv")
    assert found.image[0] == "00.png"
    assert found.prediction.tolist() == ["red"] * 3 + ["blue"] * 37


@pytest.mark.parametrize("form", ["beside the table", "from here", "bytes", "records"])
def test_a_column_of_images(form, sever, vit, photos):
    contents = [Path("photos", name).read_bytes() for name in photos.file]
    photos["file"] = {
        "beside the table": photos.file,
        "from here": "photos/" + photos.file,
        "bytes": contents,
        "records": [{"bytes": one, "path": None} for one in contents],
    }[form]
    photos.to_parquet("photos/table.parquet")
    sever(f"audit photos/table.parquet --target colour --encoder {vit}")
    assert worst() == WRONG
    assert "data:image/jpeg" in report()
    assert contents[0].hex()[:40] not in report()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("audit notes.csv --target topic --device cpu", "none is named with --encoder"),
        ("audit notes.csv --target topic --encoder {vit}", "as a text encoder"),
        ("audit notes.csv --target topic --encoder ./none", "no model folder"),
        ("audit short.csv --target colour --encoder {vit} --ignore file", "no column holds texts"),
        ("audit short.csv --target file --encoder {vit}", "holds images"),
        ("audit short.csv --target colour --encoder {vit}", "No image in 'file' can be read"),
    ],
)
def test_an_encoder_that_has_nothing_to_do(command, message, sever, vit, notes, photos):
    photos.assign(size=np.arange(120) % 7).to_csv("short.csv", index=False)
    assert message in sever(command.format(vit=vit), status=2).err
