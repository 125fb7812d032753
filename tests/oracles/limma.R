# Usage: Rscript limma.R FOLDER OUT.json
# Each case in FOLDER has NAME.values.tsv (features by samples), NAME.samples.tsv and NAME.formula.
suppressMessages({library(edgeR); library(jsonlite)})
arguments <- commandArgs(trailingOnly = TRUE)
answers <- list(versions = paste("limma", packageVersion("limma"), "edgeR", packageVersion("edgeR")))
for (name in sub(".formula", "", list.files(arguments[1], "formula$"), fixed = TRUE)) {
  path <- function(ending) file.path(arguments[1], paste0(name, ending))
  values <- as.matrix(read.delim(path(".values.tsv"), row.names = 1, check.names = FALSE))
  samples <- read.delim(path(".samples.tsv"), stringsAsFactors = TRUE)
  design <- model.matrix(as.formula(readLines(path(".formula"))), samples)
  if (grepl("counts", name)) {
    counts <- DGEList(values)
    counts <- counts[filterByExpr(counts, group = samples$case), , keep.lib.sizes = FALSE]
    values <- voom(calcNormFactors(counts), design)
  }
  fit <- eBayes(lmFit(values, design))
  answers[[name]] <- list(
    feature = rownames(fit), estimate = unname(fit$coefficients[, "case"]),
    t = unname(fit$t[, "case"]), p_value = unname(fit$p.value[, "case"])
  )
  if (name == "unpaired") {
    sets <- list(a = 1:10, b = 11:40, c = 41:45)
    answers$camera <- cameraPR(fit$t[, "case"], sets, inter.gene.cor = 0.05, sort = FALSE)$PValue
    answers$lowess <- lowess(fit$Amean, fit$sigma, f = 0.5)$y
  }
}
write_json(answers, arguments[2], digits = I(7), auto_unbox = TRUE, na = "null")
