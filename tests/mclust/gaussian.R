# Writes the values that tests/methods/gaussian/test_mclust.py reads. From this folder, with SSMBC_DATA set:
#   Rscript gaussian.R
suppressMessages(library(mclust))
tables <- c("iris", "diabetes_reaven", "crabs", "thyroid", "wine", "penguins", "vowel", "flow_hipc_tcells", "vehicle",
            "ecoli", "glass", "wdbc")
models <- mclust.options("emModelNames")

# The complete rows of a table, thinned evenly to 3,000, with the numeric features that vary.
read <- function(name) {
  table <- read.csv(file.path(Sys.getenv("SSMBC_DATA"), "suite", paste0(name, ".csv.gz")), na.strings = c("", "NA"))
  X <- table[sapply(table, is.numeric) & !names(table) %in% c("class", "id", "group")]
  rows <- which(complete.cases(X) & !is.na(table$class))
  rows <- head(rows[seq(1, length(rows), by = max(length(rows) %/% 3000, 1))], 3000)
  list(X = as.matrix(Filter(sd, X[rows, ])), class = factor(table$class[rows]))
}
record <- function(file, ...) {
  write.table(data.frame(...), file, sep = ",", quote = FALSE, row.names = FALSE, na = "",
              append = file.exists(file), col.names = !file.exists(file))
}
loglik <- function(fit) tryCatch(round(c(fit$loglik, NA)[1], 4), error = function(e) NA)
unlink(c("gaussian_labeled.csv", "gaussian_unlabeled.csv", "gaussian_options.csv"))

# On iris: some labels, one feature, the prior and the noise component.
X <- iris[, 1:4]
tight <- emControl(tol = c(1e-10, 1e-10))
every_fifth <- replace(iris$Species, seq_len(150) %% 5 != 1, NA)
for (model in models) {
  record("gaussian_options.csv", case = "some_labels", model,
         loglik = loglik(MclustSSC(X, every_fifth, G = 3, modelNames = model, control = tight, verbose = FALSE)))
  record("gaussian_options.csv", case = "prior", model,
         loglik = loglik(Mclust(X, G = 2, modelNames = model, prior = priorControl(), control = tight, verbose = FALSE)))
}
for (model in c("E", "V")) {
  record("gaussian_options.csv", case = "one_feature", model,
         loglik = loglik(Mclust(X[, 3], G = 2, modelNames = model, control = tight, verbose = FALSE)))
}
strays <- rbind(c(4, 4.5, 7, 0), c(8, 2, 1, 2.5), c(8, 4.5, 1, 0), c(4, 2, 7, 2.5), c(6, 4.5, 4, 2.5), c(8, 2, 4, 0))
fit <- Mclust(rbind(as.matrix(X), strays), G = 2, modelNames = "VVV", control = tight,
              initialization = list(noise = 151:156), verbose = FALSE)
record("gaussian_options.csv", case = "noise", model = "VVV", loglik = loglik(fit))
cat("noise: df", fit$df, "volume", fit$hypvol, "\n")

for (table in tables) {
  data <- read(table)
  X <- data$X
  tried <- setdiff(models, if (table == "wdbc") c("EVE", "VVE"))  # there, one fit of EVE takes over three minutes
  for (model in tried) {
    record("gaussian_labeled.csv", table, model, df = nMclustParams(model, ncol(X), nlevels(data$class)),
           loglik = loglik(MclustSSC(X, data$class, modelNames = model, verbose = FALSE)))
  }
  # The best fit that is not degenerate: no eigenvalue under 1e-6 on standardized features.
  set.seed(0)
  seconds <- system.time(bic <- mclustBIC(X, modelNames = tried, verbose = FALSE))[["user.self"]]
  spread <- outer(apply(X, 2, sd), apply(X, 2, sd))
  for (cell in order(-bic)) {
    G <- row(bic)[cell]
    model <- tried[col(bic)[cell]]
    fit <- summary(bic, X, G = G, modelNames = model)
    least <- min(apply(fit$parameters$variance$sigma, 3, function(sigma) min(eigen(sigma / spread)$values)))
    if (least >= 1e-6) break
  }
  record("gaussian_unlabeled.csv", table, n = nrow(X), d = ncol(X), model, G, bic = round(-bic[cell], 3))
  cat(table, seconds, "s; smallest component", min(colSums(fit$z)), "least eigenvalue", least, "\n")
}
