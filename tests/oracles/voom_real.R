# The top 100 genes by filterByExpr, TMM and limma-voom. Run voom_real.py, which calls this.
suppressMessages(library(edgeR))
files <- commandArgs(TRUE)
counts <- DGEList(as.matrix(read.delim(files[1], row.names = 1, check.names = FALSE)))
samples <- read.delim(files[2], colClasses = "character")
samples$case <- as.integer(samples$disease == "cancer")
design <- model.matrix(if (anyDuplicated(samples$patient)) ~ patient + case else ~case, samples)
counts <- counts[filterByExpr(counts, group = samples$case), , keep.lib.sizes = FALSE]
fit <- eBayes(lmFit(voom(calcNormFactors(counts), design), design))
cat(rownames(topTable(fit, "case", number = 100, sort.by = "P")))
