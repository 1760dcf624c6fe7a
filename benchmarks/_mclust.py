"""R's mclust as a peer."""

import resource
import shutil
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np

# MclustSSC's own BIC counts the means and covariances of the known classes only, so a new class costs it one parameter.
# It also chooses among models by that BIC, so each model is fitted alone.
SEMI_SUPERVISED = """
suppressMessages(library(mclust))
arguments <- commandArgs(TRUE)
table <- as.matrix(read.csv(arguments[1], header = FALSE))
labels <- factor(ifelse(table[, 1] < 0, NA, table[, 1]))
X <- table[, -1]
best_bic <- -Inf
classes <- NULL
seconds <- system.time(for (G in nlevels(labels) + 0:as.integer(arguments[2])) for (model in arguments[-(1:2)]) {
  fit <- tryCatch(MclustSSC(X, labels, G = G, modelNames = model, verbose = FALSE), error = function(e) NULL)
  bic <- 2 * fit$loglik - nMclustParams(model, ncol(X), G) * log(nrow(X))
  if (isTRUE(is.finite(bic)) && bic > best_bic) {
    best_bic <- bic
    classes <- fit$classification
  }
})[["user.self"]]
cat(seconds, as.integer(classes))
"""
UNSUPERVISED = """
suppressMessages(library(mclust))
arguments <- commandArgs(TRUE)
X <- as.matrix(read.csv(arguments[1], header = FALSE))
set.seed(as.integer(arguments[2]))
cat(Mclust(X, modelNames = arguments[-(1:2)], verbose = FALSE)$classification)
"""
# The best fit counts only if it is not degenerate: no eigenvalue under 1e-6 on standardized features.
GRID = """
suppressMessages(library(mclust))
X <- as.matrix(read.csv(commandArgs(TRUE)[1], header = FALSE))
set.seed(0)
seconds <- system.time(bic <- mclustBIC(X, verbose = FALSE))[["user.self"]]
spread <- outer(apply(X, 2, sd), apply(X, 2, sd))
for (cell in order(-bic)) {
  fit <- summary(bic, X, G = row(bic)[cell], modelNames = colnames(bic)[col(bic)[cell]])
  if (min(apply(fit$parameters$variance$sigma, 3, function(sigma) eigen(sigma / spread)$values)) >= 1e-6) break
}
cat(seconds, sprintf("%.3f", -bic[cell]))
"""
RATIO_TEST = """
suppressMessages(library(mclust))
arguments <- commandArgs(TRUE)
X <- as.matrix(read.csv(arguments[1], header = FALSE))
counts <- as.integer(arguments[3:4])
set.seed(0)
times <- system.time(mclustBootstrapLRT(X, arguments[2], maxG = counts[1], nboot = counts[2], verbose = FALSE))
cat(times[["user.self"]])
"""


@cache
def has_mclust() -> bool:
    """Whether R and mclust are installed. Says so, once, if they are not."""
    check = ["Rscript", "-e", "library(mclust)"]
    if shutil.which("Rscript") and subprocess.run(check, capture_output=True).returncode == 0:
        return True
    print("Skipping mclust, which is not installed (on Debian: apt install r-cran-mclust).\n")
    return False


def mclust_ssc(
    X: np.ndarray, y: np.ndarray, most_new: int, models: list[str], most_seconds: int | None = None
) -> tuple[float, np.ndarray]:
    """MclustSSC's best fit by BIC with 0 to ``most_new`` new classes: the CPU seconds in R, and the classification,
    which is empty if every fit fails."""
    seconds, *classes = run_r(SEMI_SUPERVISED, np.column_stack([y, X]), most_new, *models, most_seconds=most_seconds)
    return float(seconds), np.array(classes, dtype=int)


def mclust_clusters(X: np.ndarray, models: list[str], seed: int, most_seconds: int) -> np.ndarray:
    """The classification of Mclust's best fit with 1 to 9 classes, which is empty if every fit fails."""
    return np.array(run_r(UNSUPERVISED, X, seed, *models, most_seconds=most_seconds), dtype=int)


def mclust_bic(X: np.ndarray) -> tuple[float, float]:
    """mclustBIC's default grid: the CPU seconds in R, and the best BIC with our sign."""
    seconds, bic = map(float, run_r(GRID, X))
    return seconds, bic


def mclust_lrt(X: np.ndarray, model: str, max_classes: int, n: int) -> float:
    """The CPU seconds in R of mclustBootstrapLRT."""
    return float(run_r(RATIO_TEST, X, model, max_classes, n)[-1])


def run_r(script: str, table: np.ndarray, *arguments: object, most_seconds: int | None = None) -> list[str]:
    """The words that a script prints. Its first argument is the path of the table.

    R is stopped after ``most_seconds`` of CPU time, with a TimeoutError."""
    limit = partial(resource.setrlimit, resource.RLIMIT_CPU, (most_seconds, most_seconds)) if most_seconds else None
    with tempfile.TemporaryDirectory() as folder:
        table_path, script_path = Path(folder, "table.csv"), Path(folder, "fit.R")
        np.savetxt(table_path, table, delimiter=",")
        script_path.write_text(script)
        command = ["Rscript", script_path, table_path, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)
    if limit and done.returncode < 0:
        raise TimeoutError(f"R took over {most_seconds} s")
    done.check_returncode()
    return done.stdout.split()
