# Writes the values that test_mclust_parity.py reads. From this folder: Rscript reference.R
suppressMessages(library(mclust))
X <- iris[, 1:4]
tight <- emControl(tol = c(1e-10, 1e-10))
every_fifth <- replace(iris$Species, seq_len(150) %% 5 != 1, NA)
# Without labels the likelihood has two close peaks, and mclust's usual start climbs the lower one.
set.seed(0)
starts <- lapply(1:20, function(start) {
  Mclust(X, G = 3, modelNames = "VVI", control = tight, initialization = list(hcPairs = hcRandomPairs(X)))
})
fits <- list(
  one_class = Mclust(X, G = 1, modelNames = "VVI"),
  all_labels = MclustSSC(X, iris$Species, G = 3, modelNames = "VVI", control = tight),
  some_labels = MclustSSC(X, every_fifth, G = 3, modelNames = "VVI", control = tight),
  no_labels = starts[[which.max(sapply(starts, function(fit) fit$loglik))]]
)

json <- function(values) paste0("[", paste(signif(values, 9), collapse = ", "), "]")
describe <- function(fit) {
  by_petal <- order(fit$parameters$mean[3, ])
  variances <- apply(fit$parameters$variance$sigma, 3, diag)
  values <- list(
    loglik = fit$loglik, df = fit$df, bic = fit$bic,
    mean = fit$parameters$mean[, by_petal], variance = variances[, by_petal], z = round(t(fit$z[, by_petal]), 4)
  )
  paste0('  "', names(values), '": ', sapply(values, json), collapse = ",\n")
}
cases <- paste0('"', names(fits), '": {\n', sapply(fits, describe), "\n}", collapse = ",\n")
writeLines(sprintf('{\n"mclust": "%s",\n%s\n}', packageVersion("mclust"), cases), "reference.json")
