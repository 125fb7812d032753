# ConsensusClusterPlus on a table of genes by samples, by each of its two quick inner algorithms.
values <- as.matrix(read.delim(commandArgs(TRUE)[1], header = FALSE))
values <- values - apply(values, 1, median)
setwd(tempdir())
seconds <- function(algorithm, distance) {
  system.time(suppressMessages(capture.output(ConsensusClusterPlus::ConsensusClusterPlus(
    values, maxK = 8, reps = 100, pItem = 0.8, clusterAlg = algorithm, distance = distance, seed = 1, plot = "pdf"
  ))))[["elapsed"]]
}
cat("hc", seconds("hc", "pearson"), "\n")
cat("km", seconds("km", "euclidean"), "\n")
