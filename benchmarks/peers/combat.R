# Usage: Rscript combat.R VALUES SAMPLES BATCHES. VALUES holds float64, sample after sample. Prints seconds.
suppressMessages(library(sva))
arguments <- commandArgs(trailingOnly = TRUE)
samples <- as.integer(arguments[2])
values <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), ncol = samples)
batch <- rep(seq_len(as.integer(arguments[3])), each = samples / as.integer(arguments[3]))
design <- model.matrix(~ factor(seq_len(samples) %% 3))
cat("combat", system.time(suppressMessages(ComBat(values, batch, design)))[["elapsed"]], "\n")
