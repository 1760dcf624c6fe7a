import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest

from ssmbc.datasets import _patchseq, fetch_patchseq_neurons
from ssmbc.exceptions import InputError, OptionError

# Invented cells, in the layout of the published files.
FILES = {
    _patchseq.MORPHOLOGY: (
        b"cell id,axon tips,stems,normalized layer,cell class\n"
        b"b,,2,5,exc\na,10,1,2/3,inh\nc,30,3,5,inh\n20171207_sample_1,,9,5,exc\n"
    ),
    _patchseq.ELECTROPHYSIOLOGY: b"cell id,Sag ratio\nd,0.4\nc,0.3\nb,0.2\na,0.1\n20171207_sample_1,0.9\n",
    _patchseq.METADATA: b"Cell\tRNA family\na\tSst\nb\tIT\nc\tlow quality\nd\tVip\n20171207_sample_1\tET\n",
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.lstrip("/")
        self.server.requests.append(name)
        if self.server.stalls:  # say nothing until the client hangs up
            self.server.stalls -= 1
            self.rfile.read()
            return
        if name not in self.server.files:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", len(FILES[name]))
        self.end_headers()
        self.wfile.write(self.server.files[name])

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """A loopback server takes the place of the real host in every test, and the cache is a temporary folder."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.stalls = dict(FILES), [], 0
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # the pause between attempts
        monkeypatch.setattr(_patchseq, "BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def cache(monkeypatch, tmp_path):
    """Expect the invented files, from the server alone. Returns the default cache."""
    monkeypatch.delenv("SSMBC_DATA", raising=False)
    monkeypatch.setattr(_patchseq, "SHA256", {name: hashlib.sha256(text).hexdigest() for name, text in FILES.items()})
    return tmp_path / "ssmbc"


def test_files_are_downloaded_once_and_joined_by_cell(server, cache):
    data = fetch_patchseq_neurons()

    assert data.fillna("").to_dict("index") == {
        "a": {"stems": 1, "Sag ratio": 0.1, "RNA family": "Sst"},
        "b": {"stems": 2, "Sag ratio": 0.2, "RNA family": "IT"},
        "c": {"stems": 3, "Sag ratio": 0.3, "RNA family": ""},
    }
    assert "Scala" in data.attrs["credit"]
    assert fetch_patchseq_neurons().equals(data)
    assert sorted(server.requests) == sorted(FILES) == sorted(path.name for path in cache.iterdir())


def test_one_class_keeps_the_features_that_only_it_has(cache):
    data = fetch_patchseq_neurons("morphology", "inhibitory", [])

    assert data.to_dict("list") == {"axon tips": [10, 30], "stems": [1, 3]}


def test_data_home_moves_the_cache(cache, tmp_path):
    fetch_patchseq_neurons(data_home=tmp_path / "new" / "folder")

    assert (tmp_path / "new" / "folder" / _patchseq.METADATA).read_bytes() == FILES[_patchseq.METADATA]
    assert not cache.exists()


@pytest.mark.parametrize("fault", ["altered", "cut off", "absent"])
def test_a_failed_download_leaves_nothing_behind(server, cache, fault):
    text = server.files.pop(_patchseq.MORPHOLOGY)
    if fault != "absent":
        server.files[_patchseq.MORPHOLOGY] = text.upper() if fault == "altered" else text[:20]

    with pytest.raises(OSError, match=f"Could not fetch .*{_patchseq.MORPHOLOGY}"):
        fetch_patchseq_neurons()
    assert not list(cache.iterdir())
    assert server.requests == [_patchseq.MORPHOLOGY] * 3


def test_a_silent_server_is_asked_again(server, cache, monkeypatch):
    monkeypatch.setattr(_patchseq, "TIMEOUT_SECONDS", 0.5)
    server.stalls = 1

    assert len(fetch_patchseq_neurons()) == 3
    assert server.requests[:2] == [_patchseq.MORPHOLOGY] * 2


def test_a_damaged_cache_is_repaired(cache):
    data = fetch_patchseq_neurons()
    (cache / _patchseq.METADATA).write_text("Cell")

    assert fetch_patchseq_neurons().equals(data)
    assert (cache / _patchseq.METADATA).read_bytes() == FILES[_patchseq.METADATA]


def test_ssmbc_data_comes_first_and_is_checked(server, cache, monkeypatch, tmp_path):
    local = tmp_path / "neurons" / "patchseq" / _patchseq.METADATA
    local.parent.mkdir(parents=True)
    local.write_bytes(FILES[local.name])
    monkeypatch.setenv("SSMBC_DATA", str(tmp_path))

    fetch_patchseq_neurons()
    assert server.requests == [_patchseq.MORPHOLOGY, _patchseq.ELECTROPHYSIOLOGY]

    local.write_text("Cell")
    with pytest.raises(InputError, match="differs from the published file"):
        fetch_patchseq_neurons()


@pytest.mark.parametrize("option", ["features", "cells", "annotations"])
def test_an_unknown_choice_is_named(cache, option):
    with pytest.raises(OptionError, match="'glia'"):
        fetch_patchseq_neurons(**{option: "glia"})


@pytest.mark.parametrize(
    ("features", "cells", "n_cells", "n_features"),
    [
        ("both", "all", 644, 53),
        ("morphology", "all", 645, 24),
        ("morphology", "inhibitory", 371, 50),
        ("morphology", "excitatory", 274, 35),
        ("electrophysiology", "all", 1328, 29),
    ],
)
def test_the_published_tables(data_dir, server, features, cells, n_cells, n_features):
    data = fetch_patchseq_neurons(features, cells)
    metadata = pd.read_csv(data_dir / "neurons" / "patchseq" / _patchseq.METADATA, sep="\t", index_col="Cell")

    assert data.select_dtypes("number").shape == (n_cells, n_features)
    assert data["RNA family"].fillna("low quality").tolist() == metadata["RNA family"][data.index].tolist()
    assert not server.requests
