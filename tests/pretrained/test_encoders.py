"""The encoders as transformers, against the models that they wrap."""

import io
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

pytest.importorskip("sentence_transformers")

import torch
import transformers
from PIL import Image

from sever import SeverClassifier
from sever.pretrained import ImageEncoder, TextEncoder, _text, audit_answers


def test_a_text_is_the_mean_of_its_tokens(bert, say):
    texts = [say(n) for n in (9, 2, 20)]
    model = transformers.AutoModel.from_pretrained(bert).eval()
    ids = transformers.AutoTokenizer.from_pretrained(bert)(texts)["input_ids"]
    means = [model(torch.tensor([one])).last_hidden_state[0].mean(0).detach() for one in ids]
    np.testing.assert_allclose(TextEncoder(bert).fit_transform(texts), normalize(means), atol=1e-5)


def test_columns_lie_side_by_side(bert, pairs):
    encoder = TextEncoder(bert).set_output(transform="pandas")
    both = pickle.loads(pickle.dumps(encoder.fit(pairs))).transform(pairs[:5])
    assert list(both.columns[[0, -1]]) == ["ask_0", "reply_31"]
    np.testing.assert_array_equal(both.iloc[:, 32:], TextEncoder(bert).transform(pairs.reply[:5]))
    with pytest.raises(ValueError, match="fitted on 2"):
        encoder.transform(pairs[["ask"]])
    with pytest.raises(ValueError, match="same order"):
        encoder.transform(pairs[["reply", "ask"]])


@pytest.mark.parametrize("cache", [True, False])
def test_each_text_is_embedded_once_whatever_is_refitted(cache, bert, say, monkeypatch):
    seen, embed = [], _text._TextModel.embed
    monkeypatch.setattr(_text._TextModel, "embed", lambda m, t: seen.extend(t) or embed(m, t))
    y = np.arange(60) % 2
    texts = [f"{say(12, slice(6 * label, 6 * label + 6))} {cache}" for label in y]
    model = SeverClassifier(make_pipeline(TextEncoder(bert, cache=cache), LogisticRegression()))
    assert cross_val_score(model, texts, y, cv=2).min() > 0.9
    assert sorted(seen) == sorted(texts)
    assert Path("cache").exists() == cache


def test_texts_that_were_cut_are_counted_also_from_the_cache(bert):
    for _ in range(2):
        with pytest.warns(UserWarning, match="only the start of 1 of 3 texts"):
            TextEncoder(bert).transform(["bapa " * 70, "bapa", None])


def test_an_image_is_its_class_token_in_any_form(vit, paint):
    image = Image.open(io.BytesIO(paint(0))).resize((16, 16))
    image.save("a.png")
    image.transpose(Image.Transpose.ROTATE_90).save("turned.png", exif=_orientation(6))
    raw = Path("a.png").read_bytes()
    forms = ["a.png", Path("turned.png"), raw, {"bytes": raw}, image, np.asarray(image)]
    pixels = torch.tensor(np.asarray(image) / 127.5 - 1).float().permute(2, 0, 1)
    model = transformers.ViTForImageClassification.from_pretrained(vit).eval()
    expected = normalize(model.vit(pixels[None]).last_hidden_state[:, 0].detach())
    np.testing.assert_allclose(ImageEncoder(vit).transform(forms), expected[[0] * 6], atol=1e-5)


def _orientation(value):
    exif = Image.Exif()
    exif[0x0112] = value
    return exif


def test_deep_and_clear_images_look_as_in_a_viewer(vit):
    grey, white = (Image.new("L", (8, 8), level) for level in (100, 255))
    deep = Image.fromarray(np.full((8, 8), 100 * 257, np.uint16))
    found = ImageEncoder(vit).transform([grey, white, deep, Image.new("RGBA", (8, 8))])
    np.testing.assert_allclose(found[:2], found[2:], atol=1e-5)


def test_a_file_that_changed_is_embedded_again(vit, paint):
    found = []
    for colour in (0, 1):
        Path("a.png").write_bytes(paint(colour))
        found.append(ImageEncoder(vit).transform(pd.Series(["a.png"])))
    assert not np.allclose(*found, atol=0.01)


def test_a_model_with_other_batch_statistics_is_not_served_from_the_cache(vit, paint):
    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1])
    model, image, found = transformers.ResNetModel(config), paint(0), []
    for folder in ("before", "after"):
        model.save_pretrained(folder)
        shutil.copy(vit / "preprocessor_config.json", folder)
        found.append(ImageEncoder(folder).transform([image]))
        model(5 + 9 * torch.randn(4, 3, 16, 16))
    assert not np.allclose(*found, atol=0.01)


def test_the_bar_ends_although_an_image_cannot_be_read(vit, paint, capsys):
    with pytest.warns(UserWarning, match="1 of 2 images"):
        ImageEncoder(vit, unreadable="nan", verbose=True).transform([paint(0), "gone.png"])
    assert "2/2" in capsys.readouterr().err


def test_images_that_cannot_be_read(vit, paint):
    cells = [paint(0), paint(1)[:90], "gone.png", ".", b"%!PS-Adobe-3.0 EPSF-3.0\n", None]
    with pytest.raises(ValueError, match=r"row 1 .* gone\.png: there is no such file"):
        ImageEncoder(vit).transform(cells[::2])
    with pytest.warns(UserWarning, match="5 of 6 images .* row 1 .* truncated"):
        found = ImageEncoder(vit, unreadable="nan").transform(cells)
    assert np.isnan(found).all(axis=1).tolist() == [False] + [True] * 5


def test_a_model_of_the_wrong_kind_is_named(bert, paint):
    with pytest.raises(OSError, match=f"Cannot load {bert} as an image encoder"):
        ImageEncoder(bert).transform([paint(0)])


@pytest.mark.parametrize("kind", ["text", "modules", "image", "answers"])
def test_a_models_own_code_is_never_run(kind, bert, vit, gpt, paint, tmp_path):
    folder = shutil.copytree({"image": vit, "answers": gpt}.get(kind, bert), tmp_path / "custom")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Own: ...\n")
    if kind == "modules":
        module = {"idx": 0, "name": "0", "path": "", "type": "own.Own"}
        (folder / "modules.json").write_text(json.dumps([module]))
    else:
        classes = dict.fromkeys(["AutoConfig", "AutoModel", "AutoModelForCausalLM"], "own.Own")
        (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    use = {
        "image": lambda: ImageEncoder(folder).transform([paint(0)]),
        "answers": lambda: audit_answers(["a"], ["b"], model=folder),
    }.get(kind, lambda: TextEncoder(folder).transform(["a"]))
    with pytest.raises(ValueError, match="code of its own"):
        use()
    assert not (tmp_path / "ran").exists()
