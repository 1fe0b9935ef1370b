"""The public data sets' files: from a folder, or downloaded once and checked against their published hash."""

import gzip
import hashlib
import urllib.request
from pathlib import Path

from huggingface_hub import cached_assets_path, constants

ADDRESS = "https://raw.githubusercontent.com/"
_FOLDERS = {
    "math23k": "SumbeeLei/Math_EN/78156d60a362c2530a912e4e5034caca926eee0b/data",
    "ape210k": "Chenny0808/ape210k/52c52ebb517fdcd3dc69e908cc45f8bb0a121094/data",
    "mawps": "LYH-YF/MWPToolkit/0993beb336c286a0f974d58834e932cf65e32249/dataset/mawps-single",
    "svamp": "arkilpatel/SVAMP/689d7ccac74b9983a2ac7cc3b264f441b99e7c53",
    "finqa": "czyssrs/FinQA/0f16e2867befa6840783e58be38c9efb9229d742/dataset",
}
# As `git hash-object` prints them.
BLOBS = {
    "math23k_train.json": "c75bed56d6ecf206b779b6083bd0e41150722efe",
    "math23k_test.json": "444e4774ad21a232aa6b3c96d90f66853a4c0816",
    "train.ape.json": "6713c82ee3b593c92ce9f8420e38911253fdc3ea",
    "valid.ape.json": "98baa7ba095f0bd0de5c6aa884d2836a1de2ca3a",
    "test.ape.json": "43a02df470c702b41c1a98b86e78eb9c76258265",
    "mawps_single.json": "d1992128403b51322db22363b92cb991b2f68c7a",
    "SVAMP.json": "aad093525105c6331581d7082250b9c22578271e",
    "train.json": "a6c2c5a60f9abe3fba5a793cc4d9e1dee2e09209",
    "dev.json": "970f239f591c782b17df420c0d343b780737f3da",
    "test.json": "59958c7c3bb3b21f4dff6bc912a0fe0ae710aee0",
}


def _download(dataset: str, name: str) -> Path:
    path = Path(cached_assets_path("real4mwp", dataset, "files")) / name
    if path.exists():
        return path
    address = f"{ADDRESS}{_FOLDERS[dataset]}/{name}"
    remedy = f"Fetch {address} on a machine with a network, and pass its folder as --data_dir."
    if constants.HF_HUB_OFFLINE:
        raise ConnectionError(f"{name} is not cached and HF_HUB_OFFLINE is set. {remedy}")
    try:
        with urllib.request.urlopen(address, timeout=30) as response:
            content = response.read()
    except OSError as error:
        raise ConnectionError(f"could not download {name} ({error}). {remedy}") from None
    if hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() != BLOBS[name]:
        raise ConnectionError(f"the download of {name} does not match its checksum. {remedy}")
    path.with_suffix(".part").write_bytes(content)
    return path.with_suffix(".part").replace(path)


def data_file(dataset: str, name: str, data_dir: str | Path | None = None) -> Path:
    """The published file `name`. In `data_dir` it may be gzipped, or lie one folder down."""
    if data_dir is None:
        return _download(dataset, name)
    for pattern in (name, f"{name}.gz", f"{dataset}/{name}", f"{dataset}/{name}.gz", f"*/{name}", f"*/{name}.gz"):
        if found := sorted(Path(data_dir).glob(pattern)):
            return found[0]
    raise FileNotFoundError(f"{data_dir} holds no {name}. It is published at {ADDRESS}{_FOLDERS[dataset]}/{name}")


def data_text(dataset: str, name: str, data_dir: str | Path | None = None) -> str:
    path = data_file(dataset, name, data_dir)
    content = path.read_bytes()
    return (gzip.decompress(content) if path.suffix == ".gz" else content).decode("utf-8-sig")
