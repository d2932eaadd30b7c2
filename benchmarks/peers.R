# What the benchmarks time in R, besides rms's own functions.
suppressMessages(library(rms))
pdf(NULL)

# The optimism-corrected lowess curve, as a careful user would write it without rms.
by_hand <- function(fit, B) {
  x <- cbind(1, fit$x); y <- as.integer(factor(fit$y)) - 1
  grid <- seq(0.1, 0.9, length.out = 50)
  curve <- function(p, y) approx(lowess(p, y, iter = 0), xout = grid, ties = "ordered")$y
  rowMeans(replicate(B, {
    rows <- sample(length(y), replace = TRUE)
    p <- plogis(drop(x %*% glm.fit(x[rows, ], y[rows], family = binomial())$coefficients))
    curve(p[rows], y[rows]) - curve(p, y)
  }))
}

example <- function() {
  set.seed(124)
  lme4::InstEval[sample(nrow(lme4::InstEval), 1000), ]
}

# R compiles a function on its second call, which no timing should include.
warm <- data.frame(x = rnorm(100), y = rbinom(100, 1, 0.5))
for (turn in 1:3) for (fitter in c(lrm, ols)) {
  fit <- fitter(y ~ x, warm, x = TRUE, y = TRUE)
  invisible(capture.output(validate(fit, B = 5), calibrate(fit, B = 5)))
}
