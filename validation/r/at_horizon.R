# Figures at a horizon from survival and riskRegression: Rscript at_horizon.R DATA_DIR OUT.json
suppressMessages({library(survival); library(riskRegression); library(prodlim); library(rms)})
args <- commandArgs(TRUE)
read <- function(name) read.csv(file.path(args[1], paste0(name, ".csv")))
gbsg <- read("gbsg"); pbc <- read("pbc"); melanoma <- read("Melanoma")
risk <- function(lp) 1 - exp(-exp(lp))
nodes <- with(gbsg, risk(-1.2 + 0.5 * log(nodes) + 0.05 * sqrt(size) - 0.1 * log(pgr + 1.3)))
bili <- with(pbc, risk(-3.2 + 0.9 * log(bili) + 0.03 * age))
thick <- with(melanoma, risk(-2.1 + 0.5 * log(thickness) + ulcer))

# Status 1 is the event, and 2 competes with it. The tests build the same inputs.
cases <- list(
  "gbsg" = list(p = nodes, time = gbsg$rfstime, status = gbsg$status, u = 1500.5),
  "gbsg, tied" = list(p = round(nodes, 1) * 0.9 + 0.05, time = ceiling(gbsg$rfstime / 365),
                      status = gbsg$status, u = 4),
  "pbc, any event" = list(p = bili, time = pbc$time, status = +(pbc$status > 0), u = 2500.5),
  "pbc, death" = list(p = bili, time = pbc$time, status = c(0, 2, 1)[pbc$status + 1], u = 2500.5),
  "pbc, tied" = list(p = bili, time = ceiling(pbc$time / 365),
                     status = c(0, 2, 1)[pbc$status + 1], u = 6),
  "melanoma" = list(p = thick, time = melanoma$time, status = c(1, 0, 2)[melanoma$status], u = 3000.5)
)

figures <- function(case) {
  u <- case$u
  d <- with(case, data.frame(p, time, event = status, w = log(-log(1 - p))))
  competing <- any(d$event == 2)
  score <- Score(list(d$p), Hist(time, event) ~ 1, d, times = u, cause = 1, summary = "ipa")
  state <- function(fit) summary(fit, times = u)$pstate[, 2]
  d$state <- factor(d$event, 0:2)
  d$entry <- ifelse(seq_len(nrow(d)) %% 2 == 0, d$time / 2, 0)
  d$id <- seq_len(nrow(d))
  overall <- survfit(Surv(time, state) ~ 1, data = d)
  out <- list(
    u = u,
    AUC = unlist(score$AUC$score[1, c("AUC", "se")]),
    Brier = unlist(score$Brier$score[2, c("Brier", "se")]),
    scaled = score$Brier$score$IPA[2],
    risk = c(state(overall), summary(overall, times = u)$std.err[, 2]),
    delayed = state(survfit(Surv(entry, time, state) ~ 1, data = d, id = id)),
    treated = state(survfit(Surv(time, state) ~ 1, data = d[d$p >= 0.3, ]))
  )
  if (competing) return(out)
  d$short <- pmin(d$time, u); d$seen <- d$event * (d$time <= u)
  pairs <- function(formula, ...) {
    fit <- concordance(formula, d, reverse = TRUE, ...)
    c(fit$concordance, sqrt(fit$var))
  }
  line <- coxph(Surv(short, seen) ~ w, d)
  grid <- unname(quantile(d$p, c(0.1, 0.5, 0.9)))
  new <- data.frame(w = log(-log(1 - grid)))
  austin <- cph(Surv(time, event) ~ rcs(w, 3), d, x = TRUE, y = TRUE, surv = TRUE)
  c(out, list(
    Harrell = pairs(Surv(short, seen) ~ p),
    Uno = pairs(Surv(short, seen) ~ p, timewt = "n/G2"),
    Harrell_delayed = pairs(Surv(entry, time, event) ~ p, ymax = u),
    slope = c(coef(line), sqrt(vcov(line))),
    grid = grid,
    spline = 1 - unname(survest(austin, new, times = u)$surv)
  ))
}
results <- lapply(cases, function(case) lapply(figures(case), unname))
writeLines(jsonlite::toJSON(results, digits = I(15), pretty = TRUE, auto_unbox = TRUE), args[2])
