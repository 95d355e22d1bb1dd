import hashlib
from pathlib import Path

import pooch
import pytest

from sever.datasets import fetch_qsar
from sever.datasets._download import locate

CONTENT = b"some rows"
SHA256 = hashlib.sha256(CONTENT).hexdigest()
URL = "https://raw.githubusercontent.com/hoonose/sever/c51762258e17d36fdbb92b597cb9803a309c8cd1/"


class FakeHost:
    """Stands in for Pooch's downloader. It is offline while `content` is None."""

    def __init__(self):
        self.content = None
        self.requests = []

    def __call__(self, url, output_file, _):
        self.requests.append(url)
        if self.content is None:
            raise ConnectionError("no network")
        Path(output_file).write_bytes(self.content)


@pytest.fixture(autouse=True)
def host(monkeypatch, tmp_path):
    host = FakeHost()
    monkeypatch.delenv("SEVER_DATA", raising=False)
    monkeypatch.setattr(pooch, "os_cache", lambda project: tmp_path / project)
    monkeypatch.setattr(pooch.core, "choose_downloader", lambda *args, **kwargs: host)
    return host


def test_downloads_once_from_the_pinned_commit(host):
    host.content = CONTENT
    assert locate("a/b.mat", SHA256).read_bytes() == CONTENT
    assert locate("a/b.mat", SHA256).read_bytes() == CONTENT
    assert host.requests == [URL + "a/b.mat"]


def test_offline_error_says_what_to_download_and_where_to_put_it(tmp_path):
    with pytest.raises(OSError, match="SEVER_DATA") as caught:
        fetch_qsar()
    assert URL + "linreg/data/qsar.mat" in str(caught.value)
    assert str(tmp_path / "sever/linreg/data/qsar.mat") in str(caught.value)


def test_corrupt_download_is_refused_and_not_cached(host, tmp_path):
    host.content = b"other rows"
    with pytest.raises(OSError, match="does not match"):
        locate("b.mat", SHA256)
    assert not list((tmp_path / "sever").iterdir())


def test_local_copy_is_verified_and_never_replaced(host, monkeypatch, tmp_path):
    monkeypatch.setenv("SEVER_DATA", str(tmp_path))
    path = tmp_path / "b.mat"
    with pytest.raises(FileNotFoundError, match=r"has no b\.mat"):
        locate("b.mat", SHA256)
    path.write_bytes(b"other rows")
    with pytest.raises(OSError, match="wrong checksum"):
        locate("b.mat", SHA256)
    path.write_bytes(CONTENT)
    assert locate("b.mat", SHA256) == path
    assert host.requests == []
