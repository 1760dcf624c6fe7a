"""The Patch-seq neurons of Scala, Kobak et al. (2021): shape, firing and genetic type, measured on the same cells."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ssmbc._runtime.options import check_choice
from ssmbc.exceptions import InputError, OptionError

BASE_URL = "https://raw.githubusercontent.com/berenslab/mini-atlas/3bf98a524b8e48aa8647e1b9ae8f2351d9c712c9/data"
MORPHOLOGY = "m1_patchseq_morph_features.csv"
ELECTROPHYSIOLOGY = "m1_patchseq_ephys_features.csv"
METADATA = "m1_patchseq_meta_data.csv"
SHA256 = {
    MORPHOLOGY: "9dfe875dd486428991005e956cfb7e4dc2b0b524af9cd5f61a79ec3af4f26686",
    ELECTROPHYSIOLOGY: "32825f3837d7ce1144aa1521b23122a5df0da961a92021e12766e9cbec4998e6",
    METADATA: "5c47ec8c5437bba95d4b75dd66896e33aa67dce294621982a466ad23abcf63d4",
}
TIMEOUT_SECONDS = 30  # of silence from the server
RETRIES = 2
CREDIT = (
    "Measured and labeled by Scala, Kobak et al. (2021), Phenotypic variation of transcriptomic cell types in mouse "
    "motor cortex, Nature 598. Data: https://github.com/berenslab/mini-atlas"
)

FEATURE_FILES = {
    "both": (MORPHOLOGY, ELECTROPHYSIOLOGY),
    "morphology": (MORPHOLOGY,),
    "electrophysiology": (ELECTROPHYSIOLOGY,),
}
CELL_CLASSES = {"all": None, "inhibitory": "inh", "excitatory": "exc"}
CLASS_OF_FAMILY = dict.fromkeys(["IT", "ET", "CT", "NP"], "exc") | dict.fromkeys(
    ["Pvalb", "Sst", "Vip", "Lamp5", "Sncg"], "inh"
)
MORPHOLOGY_ANNOTATIONS = ["cell class", "normalized layer"]
WRONG_RECONSTRUCTION = "20171207_sample_1"


def fetch_patchseq_neurons(
    features: str = "both",
    cells: str = "all",
    annotations: str | Sequence[str] = "RNA family",
    *,
    data_home: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """Neurons of mouse motor cortex, measured and labeled by Scala, Kobak et al. (2021, Nature 598).

    The files are read from ``neurons/patchseq`` under the folder ``SSMBC_DATA``, if that variable is set and they are
    there. Otherwise they are downloaded once (1.4 MB) from a fixed commit of the authors' repository. Either way their
    checksums must match.

    Parameters
    ----------
    features : {"both", "morphology", "electrophysiology"}
        Which measurements to join. A cell is kept if it has all of them. One reconstruction that the authors' erratum
        calls wrong is left out.
    cells : {"all", "inhibitory", "excitatory"}
        Only inhibitory cells have axon features, and only excitatory ones apical features. A feature that one of the
        chosen classes wholly lacks is left out, because its missing values would give the class away.
    annotations : str or sequence of str
        The other columns to include: ``"RNA family"``, ``"RNA type"``, ``"cell class"`` (``"exc"`` or ``"inh"``),
        ``"Mouse"``, or any other of the authors' metadata. The family is missing where the RNA was of low quality.
    data_home : path, optional
        The download cache. By default it is ``ssmbc`` in scikit-learn's data folder.

    Returns
    -------
    DataFrame indexed by cell
        Numeric features under the authors' names, some with missing values, then the annotations. The citation is in
        ``attrs["credit"]``.
    """
    check_choice("features", features, FEATURE_FILES)
    check_choice("cells", cells, CELL_CLASSES)
    tables = {name: pd.read_csv(_locate(name, data_home), index_col="cell id") for name in FEATURE_FILES["both"]}
    metadata = pd.read_csv(_locate(METADATA, data_home), sep="\t", index_col="Cell")

    metadata = metadata.join(tables[MORPHOLOGY][MORPHOLOGY_ANNOTATIONS])
    metadata["RNA family"] = metadata["RNA family"].mask(metadata["RNA family"] == "low quality")
    metadata["cell class"] = metadata["cell class"].fillna(metadata["RNA family"].map(CLASS_OF_FAMILY))
    wanted = [annotations] if isinstance(annotations, str) else list(annotations)
    if unknown := [name for name in wanted if name not in metadata]:
        raise OptionError(f"There is no annotation {unknown[0]!r}. Use any of {list(metadata)}.")
    if CELL_CLASSES[cells]:
        metadata = metadata[metadata["cell class"] == CELL_CLASSES[cells]]

    tables[MORPHOLOGY] = tables[MORPHOLOGY].drop(index=WRONG_RECONSTRUCTION, columns=MORPHOLOGY_ANNOTATIONS)
    data = pd.concat([metadata[[]], *(tables[name] for name in FEATURE_FILES[features])], axis=1, join="inner")
    is_measured = data.notna().groupby(metadata["cell class"]).any().all()
    data = data.loc[:, is_measured].join(metadata[wanted]).rename_axis("cell id")
    data.attrs["credit"] = CREDIT
    return data


def _locate(name: str, data_home: str | os.PathLike[str] | None) -> Path:
    """A verified copy of one file: under SSMBC_DATA, in the cache, or downloaded to it by an atomic rename."""
    import pooch
    from sklearn.datasets import get_data_home

    if (root := os.environ.get("SSMBC_DATA")) and (local := Path(root, "neurons", "patchseq", name)).is_file():
        if hashlib.sha256(local.read_bytes()).hexdigest() != SHA256[name]:
            raise InputError(f"{local} differs from the published file. Replace it with {BASE_URL}/{name}.")
        return local
    cache = Path(get_data_home(), "ssmbc") if data_home is None else Path(data_home).expanduser()
    files = pooch.create(cache, f"{BASE_URL}/", registry=SHA256, retry_if_failed=RETRIES)
    try:
        return Path(files.fetch(name, downloader=pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)))
    except (OSError, ValueError) as error:  # a wrong checksum is a ValueError
        raise OSError(f"Could not fetch {BASE_URL}/{name}: {error}\nTry again, or save it in {cache}.") from error
