# Usage: Rscript tmm.R FLOAT32_FILE GENES SAMPLES. Prints the seconds that edgeR takes for TMM factors and for log-CPM.
suppressMessages(library(edgeR))
arguments <- commandArgs(trailingOnly = TRUE)
shape <- as.integer(arguments[2:3])
counts <- matrix(readBin(arguments[1], "double", prod(shape), size = 4), shape[1])
cat("tmm", system.time(factors <- calcNormFactors(counts))[["elapsed"]], "\n")
cat("cpm", system.time(cpm(counts, lib.size = colSums(counts) * factors, log = TRUE))[["elapsed"]], "\n")
