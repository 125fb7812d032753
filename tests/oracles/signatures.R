# Rscript signatures.R writes signatures.json: GSVA's ssGSEA before its scaling, and Cox models of one of its scores.
suppressPackageStartupMessages({library(GSVA); library(survival); library(jsonlite)})
set.seed(1)
genes <- sprintf("G%02d", 0:59)
values <- matrix(round(rnorm(60 * 40, 0, 2), 1), 60, dimnames = list(genes, sprintf("S%02d", 1:40)))  # with ties
sets <- list(A = genes[1:8], B = genes[c(3, 20:40)], C = genes[c(50, 55)])
scores <- gsva(values, sets, method = "ssgsea", ssgsea.norm = FALSE, verbose = FALSE)

signed <- as.vector(scale(scores["A", ] - scores["C", ]))
age <- round(rnorm(40, 60, 10))
time <- round(rexp(40, exp(0.7 * signed + 0.03 * (age - 60)) / 10))  # with ties
event <- rbinom(40, 1, 0.7)
describe <- function(fit) {
  list(log_ratio = coef(fit)[["signed"]], std_error = sqrt(vcov(fit)["signed", "signed"]),
       c_index = fit$concordance[["concordance"]], proportional_p = cox.zph(fit)$table["signed", "p"])
}
models <- list(alone = describe(coxph(Surv(time, event) ~ signed)), full = describe(coxph(Surv(time, event) ~ age + signed)))
versions <- sapply(c("GSVA", "survival"), function(name) as.character(packageVersion(name)))
write_json(list(values = unname(values), sets = sets, ssgsea = unname(scores), age = age, time = time, event = event,
                models = models, versions = as.list(versions)), "signatures.json", digits = NA, auto_unbox = TRUE)
