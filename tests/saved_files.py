"""Small fits, and ways to look into their files and to alter them."""

import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np

import ssmbc

V1 = Path(__file__).parent / "saved" / "v1"
V1_NAMES = sorted(path.stem for path in V1.glob("*.npz"))
V2 = V1.with_name("v2")
V2_NAMES = sorted(path.stem for path in V2.glob("*.npz") if path.with_suffix(".ssmbc").exists())
V2_ALONE_NAMES = sorted(path.stem for path in V2.glob("*.npz") if path.with_suffix(".alone.ssmbc").exists())
FULL = ssmbc.datasets.make_subspace_clusters(90, 5, 3, 2, random_state=0)
DATA = FULL.assign(**{"class": ssmbc.hide_labels(FULL["class"], 0.4, "c3", random_state=0)})
N = len(DATA)


def quick_fit(data=DATA, formula="class ~ .", **options):
    return ssmbc.fit(formula, data, "clwc", n_clusters=3, n_init=1, random_state=0, **options)


def reloaded(res, path, **options):
    res.save(path, **options)
    return ssmbc.load(str(path))


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def read_arrays(path):
    return {name: np.load(BytesIO(content)) for name, content in read_members(path).items() if name.endswith(".npy")}


def write_members(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


def rewrite(path, name, change):
    members = read_members(path)
    write_members(path, members | {name: change(members[name])})


def as_npy(array):
    np.save(content := BytesIO(), array)
    return content.getvalue()
