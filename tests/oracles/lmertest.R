# Usage: Rscript lmertest.R SAMPLES.tsv VALUES.tsv FORMULA OUT.tsv [WEIGHTS.tsv]
# Fits each column of VALUES and reports the cancer coefficient.
suppressMessages(library(lmerTest))
arguments <- commandArgs(trailingOnly = TRUE)
samples <- read.delim(arguments[1], na.strings = "")
samples$disease <- factor(samples$disease, c("normal", "cancer"))
values <- read.delim(arguments[2], check.names = FALSE, na.strings = "")
weights <- if (is.na(arguments[5])) values * 0 + 1 else read.delim(arguments[5], check.names = FALSE)
fits <- lapply(names(values), function(name) {
  data <- cbind(samples, y = values[[name]], w = weights[[name]])
  formula <- as.formula(arguments[3])
  rough <- suppressWarnings(suppressMessages(lmer(formula, data, weights = w)))
  # lme4's default stop leaves a gradient that moves the df by a few percent where a variance is nearly zero.
  control <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhobeg = 1e-2, rhoend = 1e-9))
  fit <- suppressWarnings(suppressMessages(lmer(formula, data, weights = w, start = getME(rough, "theta"), control = control)))
  row <- suppressWarnings(coef(summary(fit)))["diseasecancer", ]
  data.frame(estimate = row[[1]], std_error = row[[2]], df = row[[3]], reml = min(REMLcrit(rough), REMLcrit(fit)))
})
out <- file(arguments[4], "w")
writeLines(paste("#", R.version.string, "lme4", packageVersion("lme4"), "lmerTest", packageVersion("lmerTest")), out)
write.table(cbind(feature = names(values), signif(do.call(rbind, fits), 11)), out, sep = "\t", quote = FALSE, row.names = FALSE)
close(out)
