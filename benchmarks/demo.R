# What `rmscal demo` does, as the published article does it.
suppressMessages({ library(lme4); library(ggplot2); library(rms) })
set.seed(124)
dat <- InstEval[sample(nrow(InstEval), 1000), ]
model <- glm(y > 3 ~ studage + lectage + service + dept, binomial, dat)
pairs <- data.frame(y = model$y, p = fitted(model))
figure <- ggplot(pairs, aes(p, y)) + geom_point(shape = 21) + geom_abline() +
  geom_smooth(method = loess, formula = y ~ x)
ggsave("loess-curve.png", figure, width = 5.2, height = 6, dpi = 200)
fit <- lrm(y > 3 ~ studage + lectage + service + dept, dat, x = TRUE, y = TRUE)
png("bias-corrected-curve.png", 5.2, 6, "in", res = 200)
plot(calibrate(fit, B = 400))
invisible(dev.off())
