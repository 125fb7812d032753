# Usage: Rscript metafor.R OUT.json
# Draws effects of seven studies, with gaps, and stores them beside metafor's DerSimonian-Laird answers.
suppressMessages({library(metafor); library(jsonlite)})
set.seed(1)
cases <- lapply(1:30, function(i) {
  std_errors <- round(runif(7, 0.1, 0.8), 3)
  estimates <- round(rnorm(7, 0.5, sqrt(std_errors^2 + (i %% 3) * 0.2)), 3)
  estimates[sample(7, i %% 6)] <- NA
  fit <- suppressWarnings(rma(estimates, sei = std_errors, method = "DL", test = "t"))
  list(
    estimates = estimates, std_errors = std_errors, estimate = fit$beta[[1]], std_error = fit$se,
    between_variance = fit$tau2, i_squared = fit$I2 / 100, prediction_high = predict(fit)$pi.ub
  )
})
answers <- list(version = paste("metafor", packageVersion("metafor")), cases = cases)
write_json(answers, commandArgs(trailingOnly = TRUE)[1], digits = I(10), auto_unbox = TRUE, na = "null")
