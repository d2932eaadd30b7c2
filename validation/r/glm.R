# Rscript glm.R SETS.csv FORMULA OUT.json: glm's fit of each data set on which it finds a maximum.
suppressPackageStartupMessages(library(rms))
arguments <- commandArgs(trailingOnly = TRUE)
stacked <- read.csv(arguments[1])
formula <- as.formula(arguments[2])

fit_one <- function(data) {
  first <- suppressWarnings(glm(formula, binomial, data, control = list(epsilon = 1e-12, maxit = 100)))
  if (!first$converged || anyNA(coef(first))) return(NULL)
  # glm's errors come from the step before its last, so go on once more.
  fit <- suppressWarnings(glm(formula, binomial, data, start = coef(first)))
  errors <- sqrt(diag(vcov(fit)))
  if (max(errors) > 100) return(NULL)  # it calls separated data converged too
  capture.output(theirs <- try(suppressMessages(suppressWarnings(lrm(formula, data))), silent = TRUE))
  list(
    coefficients = unname(coef(fit)),
    errors = unname(errors),
    rms_fails = inherits(theirs, "try-error") || isTRUE(theirs$fail)
  )
}

fits <- Filter(Negate(is.null), lapply(split(stacked, stacked$set), fit_one))
jsonlite::write_json(fits, arguments[3], auto_unbox = TRUE, digits = NA)
