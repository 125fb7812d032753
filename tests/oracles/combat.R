# Usage: Rscript combat.R OUT.json
# Draws three batches that differ in level, spread and make-up, and stores them beside sva's corrected values.
suppressMessages({library(sva); library(jsonlite)})
set.seed(1)
batch <- rep(1:3, c(6, 9, 12))
group <- c(1, 1, 1, 1, 2, 3, 1, 1, 2, 2, 2, 2, 2, 3, 3, 1, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3)
age <- round(runif(27, 30, 80))
genes <- 40
values <- 8 + matrix(rnorm(genes * 27), genes) * matrix(runif(genes * 3, 0.4, 1.2), genes)[, batch] +
  matrix(rnorm(genes * 3, 0.3, 0.7), genes)[, batch] + matrix(rnorm(genes * 3), genes)[, group]
values <- round(values, 2)
gapped <- replace(values, cbind(1:genes, sample(27, genes, replace = TRUE)), NA)
design <- model.matrix(~ factor(group) + age)
corrected <- function(...) round(suppressMessages(ComBat(batch = batch, ...)), 5)
answers <- list(
  version = paste("sva", packageVersion("sva")), batch = batch, group = group, age = age,
  values = values, gapped = gapped,
  plain = corrected(values), protected = corrected(values, mod = design), with_gaps = corrected(gapped, mod = design)
)
write_json(answers, commandArgs(trailingOnly = TRUE)[1], digits = NA, auto_unbox = TRUE, na = "null")
