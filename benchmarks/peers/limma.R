# Usage: Rscript limma.R TASK FILE SAMPLES FEATURES. FILE holds floats, sample after sample; every second is a case.
# Prints seconds. Reading the file is not timed.
suppressMessages(library(edgeR))
arguments <- commandArgs(trailingOnly = TRUE)
samples <- as.integer(arguments[3])
features <- as.integer(arguments[4])
values <- matrix(readBin(arguments[2], "numeric", samples * features, size = 4), features)
case <- (seq_len(samples) - 1) %% 2
design <- cbind(1, case)
seconds <- function(work) system.time(work)[["elapsed"]]

if (arguments[1] == "voom") {
  cat("voom", seconds({
    counts <- DGEList(values)
    counts <- calcNormFactors(counts[filterByExpr(counts, group = case), , keep.lib.sizes = FALSE])
    eBayes(lmFit(voom(counts, design), design))
  }), "\n")
} else {
  studies <- 10
  fit <- eBayes(lmFit(values, design))
  cat("limma", seconds(for (study in 1:studies) fit <- eBayes(lmFit(values, design))) / studies, "\n")
  estimates <- matrix(fit$coefficients[, 2] + rnorm(features * 100, 0, 0.1), features)
  variances <- matrix(fit$s2.post * fit$stdev.unscaled[, 2]^2, features, 100)
  cat("pooling", seconds({
    weights <- 1 / variances
    total <- rowSums(weights)
    q <- rowSums(weights * (estimates - rowSums(weights * estimates) / total)^2)
    weights <- 1 / (variances + pmax(0, (q - 99) / (total - rowSums(weights^2) / total)))
    p.adjust(2 * pnorm(-abs(rowSums(weights * estimates) / sqrt(rowSums(weights)))), "BH")
  }) / 100, "\n")
}
