# Rscript gsva.R VALUES.tsv SETS.gmt SCORES.tsv prints CPU seconds: for ranking the samples, and for the sets' walks.
suppressPackageStartupMessages(library(GSVA))
arguments <- commandArgs(trailingOnly = TRUE)
values <- as.matrix(read.delim(arguments[1], row.names = 1))
fields <- strsplit(readLines(arguments[2]), "\t")
sets <- setNames(lapply(fields, function(row) row[-(1:2)]), sapply(fields, `[`, 1))
score <- function(sets) gsva(values, sets, method = "ssgsea", ssgsea.norm = FALSE, verbose = FALSE)
invisible(capture.output(score(sets[1])))
ranking <- system.time(capture.output(score(sets[1])))[["user.self"]]
whole <- system.time(capture.output(scores <- score(sets)))[["user.self"]]
write.table(scores, arguments[3], sep = "\t", row.names = FALSE, col.names = FALSE)
cat("ranking", ranking, "\nwalks", whole - ranking, "\n")
