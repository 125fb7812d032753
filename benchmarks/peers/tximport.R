# Usage: Rscript tximport.R FOLDER FILES. Prints tximport's seconds for the first FILES samples and for one.
suppressMessages(library(tximport))
arguments <- commandArgs(trailingOnly = TRUE)
files <- head(Sys.glob(file.path(arguments[1], "*", "quant.sf")), as.integer(arguments[2]))
tx2gene <- read.delim(file.path(arguments[1], "tx2gene.tsv"))
seconds <- function(files, ...) {
  system.time(suppressMessages(tximport(files, "salmon", tx2gene = tx2gene, dropInfReps = TRUE, ...)))[["elapsed"]]
}
fread <- function(file) data.table::fread(file, nThread = 1)
invisible(seconds(files[1]))
cat("fread", seconds(files, importer = fread), "\n")
cat("fread_of_one", seconds(files[1], importer = fread), "\n")
