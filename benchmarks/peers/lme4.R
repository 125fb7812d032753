# Usage: Rscript lme4.R SAMPLES.tsv VALUES.tsv FORMULA WEIGHTS.tsv. Prints seconds per feature.
suppressMessages(library(lmerTest))
arguments <- commandArgs(trailingOnly = TRUE)
samples <- read.delim(arguments[1], stringsAsFactors = TRUE)
values <- read.delim(arguments[2], header = FALSE)
weights <- read.delim(arguments[4], header = FALSE)
formula <- as.formula(arguments[3])
each <- function(name, work) {
  suppressWarnings(suppressMessages(work(values[[1]], weights[[1]])))
  seconds <- system.time(suppressWarnings(suppressMessages(Map(work, values, weights))))[["elapsed"]]
  cat(name, seconds / ncol(values), "\n")
}
first <- lme4::lmer(formula, cbind(samples, y = values[[1]]))
each("lmer", function(y, w) lme4::lmer(formula, cbind(samples, y = y)))
each("lmerTest", function(y, w) lmerTest::lmer(formula, cbind(samples, y = y)))
each("weighted", function(y, w) lmerTest::lmer(formula, cbind(samples, y = y, w = w), weights = w))
each("refit", function(y, w) lme4::refit(first, y))
