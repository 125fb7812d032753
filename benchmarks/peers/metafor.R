# Usage: Rscript metafor.R ESTIMATES.tsv ERRORS.tsv, each of studies by features. Prints seconds per feature.
suppressMessages(library(metafor))
arguments <- commandArgs(trailingOnly = TRUE)
estimates <- read.delim(arguments[1], header = FALSE)
errors <- read.delim(arguments[2], header = FALSE)
for (method in c("REML", "DL")) {
  fit <- function(estimate, error) try(rma(estimate, sei = error, method = method), silent = TRUE)
  fit(estimates[[1]], errors[[1]])
  cat(method, system.time(Map(fit, estimates, errors))[["elapsed"]] / ncol(estimates), "\n")
}
