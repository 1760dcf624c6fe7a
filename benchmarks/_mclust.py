"""R's mclust as a peer."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

SCRIPT = """
suppressMessages(library(mclust))
arguments <- commandArgs(TRUE)
table <- as.matrix(read.csv(arguments[1], header = FALSE))
labels <- factor(ifelse(table[, 1] < 0, NA, table[, 1]))
best <- NULL
seconds <- system.time(for (G in nlevels(labels) + 0:as.integer(arguments[2])) {
  fit <- tryCatch(MclustSSC(table[, -1], labels, G = G, modelNames = arguments[-(1:2)], verbose = FALSE),
                  error = function(e) NULL)
  if (isTRUE(is.finite(fit$bic)) && (is.null(best) || fit$bic > best$bic)) best <- fit
})[["elapsed"]]
cat(seconds, if (is.null(best)) NULL else c(best$G - nlevels(labels), as.integer(factor(best$classification))))
"""


@cache
def has_mclust() -> bool:
    """Whether R and mclust are installed. Says so, once, if they are not."""
    check = ["Rscript", "-e", "library(mclust)"]
    if shutil.which("Rscript") and subprocess.run(check, capture_output=True).returncode == 0:
        return True
    print("Skipping mclust, which is not installed (on Debian: apt install r-cran-mclust).\n")
    return False


def mclust_ssc(X: np.ndarray, y: np.ndarray, most_new: int, models: list[str]) -> tuple[float, int, np.ndarray | None]:
    """MclustSSC's best fit by BIC with 0 to ``most_new`` new classes: the seconds in R, the new classes, and the
    classification, which is None if every fit fails."""
    with tempfile.TemporaryDirectory() as folder:
        table, script = Path(folder, "table.csv"), Path(folder, "fit.R")
        np.savetxt(table, np.column_stack([y, X]), delimiter=",")
        script.write_text(SCRIPT)
        command = ["Rscript", script, table, str(most_new), *models]
        seconds, *found = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    return float(seconds), int(found[0]) if found else 0, np.array(found[1:], dtype=int) if found else None
