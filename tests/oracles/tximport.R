# Usage: Rscript tximport.R. Writes tximport_data.tsv and tximport.tsv beside itself (tximport 1.26).
library(tximport)
setwd(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))))
set.seed(1)
n <- 90
transcripts <- sprintf("TX%03d.%d", 1:n, sample(1:3, n, TRUE))
genes <- sprintf("GENE%02d", sample(1:30, n, TRUE))
genes[1:3] <- NA
bases <- sample(300:6000, n)
quants <- lapply(paste0("S", 1:4), function(sample) {
  reads <- round(rgamma(n, 0.6, 0.002) * rbinom(n, 1, 0.6) * !genes %in% "GENE07", 3)
  length <- round(bases - runif(n, 150, 250), 3)
  tpm <- round(1e6 * reads / length / sum(reads / length), 6)
  data.frame(sample, gene = genes, Name = transcripts, Length = bases, EffectiveLength = length, TPM = tpm,
             NumReads = reads)
})
write.table(do.call(rbind, quants), "tximport_data.tsv", sep = "\t", quote = FALSE, row.names = FALSE)

files <- sapply(quants, function(quant) {
  write.table(quant[-(1:2)], file <- tempfile(), sep = "\t", quote = FALSE, row.names = FALSE)
  setNames(file, quant$sample[1])
})
answers <- lapply(c("no", "lengthScaledTPM"), function(method) {
  summed <- tximport(files, "salmon", tx2gene = na.omit(data.frame(transcripts, genes)), dropInfReps = TRUE,
                     countsFromAbundance = method, importer = read.delim)
  data.frame(method, gene = rownames(summed$counts), signif(summed$counts, 10))
})
write.table(do.call(rbind, answers), "tximport.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
