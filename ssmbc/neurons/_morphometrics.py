"""``neurons.morphometrics``: files of traced cells -> a table with a row for each."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ssmbc._runtime.progress import progress_bar
from ssmbc._runtime.tasks import map_tasks
from ssmbc.exceptions import FileError
from ssmbc.neurons._tracing import SUFFIXES


def morphometrics(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Measure the soma, dendrites and axon of reconstructed neurons. Needs NeuroM, the extra ``neurons``.

    Parameters
    ----------
    paths : path, or list of paths
        SWC, Neurolucida ASC or H5 files, or folders of them. Coordinates are taken to be in µm.
    n_jobs : int, optional
        Processes to use, by default one for each core.
    progress : bool
        Whether a long run shows a progress bar.

    Returns
    -------
    DataFrame, indexed by file name
        The columns are always the same, and start with ``axon_``, ``dend_`` or ``soma_``. Those of a part that a cell
        lacks are missing.

    Raises
    ------
    ssmbc.exceptions.FileError
        If any file cannot be read. It names each such file and its fault.
    """
    try:
        from ssmbc.neurons._tracing.cell import column_names, measure_cell
    except ModuleNotFoundError as error:
        raise ImportError("morphometrics needs NeuroM. Install it with: pip install neurom") from error

    files = _list_files([paths] if isinstance(paths, str | os.PathLike) else paths)
    rows, faults = [], []
    with progress_bar(progress, "Measuring", len(files), "cell") as bar:
        for file, row in zip(files, map_tasks(measure_cell, files, n_jobs), strict=True):
            if isinstance(row, str):
                faults.append(f"\n  {file.name}: {row}")
            else:
                rows.append(row)
            bar.update()
    if faults:
        raise FileError(f"{len(faults)} of {len(files)} files cannot be read. Mend or leave out:{''.join(faults)}")
    return pd.DataFrame(rows, pd.Index([file.name for file in files], name="file"), column_names(), dtype=float)


def _list_files(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    files = []
    # Absolute, since a worker process may have started in another folder.
    for path in (Path(path).expanduser().absolute() for path in paths):
        if path.is_dir():
            found = sorted(file for file in path.glob("[!.]*") if file.suffix.lower() in SUFFIXES)
            if not found:
                raise FileError(f"The folder {path} holds no SWC, ASC or H5 file. Folders inside it are not searched.")
            files += found
        else:
            files.append(path)
    if not files:
        raise FileError("The list of files is empty.")
    if repeated := [name for name, count in Counter(file.name for file in files).items() if count > 1]:
        raise FileError(f"Rows are named by file, but more than one file is called {', '.join(repeated)}. Rename them.")
    return files
