# edgeR's TMM factors for the cases of tests/stats/test_counts.py. Run tmm.py, which calls this.
suppressMessages(library(edgeR))
factors <- lapply(commandArgs(TRUE), function(file) {
  counts <- as.matrix(read.delim(file, header = FALSE))
  list(weighted = unname(calcNormFactors(counts)), plain = unname(calcNormFactors(counts, doWeighting = FALSE)))
})
cat(jsonlite::toJSON(list(edgeR = as.character(packageVersion("edgeR")), factors = factors), digits = 12))
