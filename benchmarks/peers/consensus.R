# ConsensusClusterPlus on a table of genes by samples, by each of its two quick inner algorithms.
# ccRun is its resampling, without the plots that the public function always draws.
values <- as.matrix(read.delim(commandArgs(TRUE)[1], header = FALSE))
values <- values - apply(values, 1, median)
run <- ConsensusClusterPlus:::ccRun
seconds <- function(algorithm, distance) {
  set.seed(1)
  system.time(suppressMessages(capture.output(invisible(run(
    values, maxK = 8, repCount = 100, diss = FALSE, pItem = 0.8, pFeature = 1, innerLinkage = "average",
    clusterAlg = algorithm, distance = distance, verbose = FALSE, corUse = "everything"
  )))))[["elapsed"]]
}
cat("hc", seconds("hc", "pearson"), "\n")
cat("km", seconds("km", "euclidean"), "\n")
