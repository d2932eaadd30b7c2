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

# Bootstrap models' predictions for every subject, and their spread.
instability_by_hand <- function(fit, B) {
  x <- cbind(1, fit$x); y <- fit$y
  p <- replicate(B, {
    rows <- sample(length(y), replace = TRUE)
    plogis(drop(x %*% glm.fit(x[rows, ], y[rows], family = binomial())$coefficients))
  })
  cbind(rowMeans(abs(p - predict(fit, type = "fitted"))), t(apply(p, 1, quantile, c(0.025, 0.975))))
}

loess_with_band <- function(d) {
  predict(loess(y ~ p, d), data.frame(p = seq(min(d$p), max(d$p), length.out = 80)), se = TRUE)
}

net_benefit_by_hand <- function(d) sapply(1:99 / 100, function(t) {
  gain <- (d$p >= t) * (d$y - t) / (1 - t)
  c(mean(gain), sd(gain))
})
