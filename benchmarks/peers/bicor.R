# Usage: Rscript bicor.R SAMPLES MISSING_SHARE. Prints seconds for each pair of one dataset, at the best block size.
suppressMessages(library(WGCNA))
arguments <- as.numeric(commandArgs(trailingOnly = TRUE))
set.seed(0)
per_pair <- function(genes, missing) {
  values <- matrix(rnorm(arguments[1] * genes), ncol = genes)
  values[runif(length(values)) < missing] <- NA
  seconds <- replicate(3, system.time(bicor(values, use = "pairwise.complete.obs", nThreads = 1))[["elapsed"]])
  min(seconds) / choose(genes, 2)
}
cat("complete", min(sapply(c(2000, 3000, 4000), per_pair, missing = 0)), "\n")
cat("gaps", min(sapply(c(250, 500), per_pair, missing = arguments[2])), "\n")
