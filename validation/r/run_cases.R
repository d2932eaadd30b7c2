# Rscript run_cases.R CASES.json DATA_FOLDER OUT.json
# Runs each case through rms and writes every table that it yields.
suppressMessages({ library(jsonlite); library(rms); library(survival) })
arguments <- commandArgs(TRUE)
if (capabilities("ICU")) icuSetCollate(locale = "en_US") else Sys.setlocale("LC_COLLATE", "en_US.UTF-8")
# An optimised BLAS rounds the last rows of a product differently, which breaks true ties at random.
options(matprod = "internal")
pdf(NULL)

as_table <- function(x) {
  x <- if (is.null(dim(x))) cbind(value = x) else if (is.data.frame(x)) as.matrix(x) else x
  list(rows = I(as.character(rownames(x))), columns = I(as.character(colnames(x))),
       values = matrix(as.numeric(x), nrow(x), ncol(x)))
}

load_data <- function(case) {
  if (case$data == "InstEval") {
    set.seed(case$rows$seed)
    return(lme4::InstEval[sample(nrow(lme4::InstEval), case$rows$size), ])
  }
  if (case$data %in% c("flchain", "rotterdam")) return(getExportedValue("survival", case$data))
  d <- read.csv(file.path(arguments[2], paste0(case$data, ".csv")), stringsAsFactors = TRUE)
  if (!is.null(case$repeat_by)) d <- d[rep(seq_len(nrow(d)), d[[case$repeat_by]]), ]
  d
}

resample <- function(verb, fit, d, options) {
  used <- setdiff(seq_len(nrow(d)), fit$na.action$omit)
  for (name in intersect(c("group", "cluster"), names(options))) options[[name]] <- d[used, options[[name]]]
  if (!is.null(options$subset)) options$subset <- eval(str2lang(options$subset), d[used, ])
  if (identical(options$smoother, "loess")) {
    options$smoother <- function(x, y) list(x = sort(x), y = fitted(loess(y ~ x))[order(x)])
  }
  names(options) <- sub("_", ".", names(options))
  do.call(verb, c(list(fit), options))
}

first_rows <- function(fit, d) d[setdiff(seq_len(nrow(d)), fit$na.action$omit)[1:10], ]

fit_model <- function(case, d) {
  if (case$fit == "CSC") return(cause_specific(case, d))
  options <- case[intersect(names(case), c("penalty", "eps"))]
  if (case$fit == "cph") options <- c(options, surv = TRUE, time.inc = case$u, method = c(case$ties, "efron")[1])
  do.call(case$fit, c(list(as.formula(case$formula), d, x = TRUE, y = TRUE), options))
}

cause_specific <- function(case, d) {
  Hist <- prodlim::Hist
  formula <- as.formula(gsub("strat(", "strata(", sub("Surv", "Hist", case$formula), fixed = TRUE))
  d$follow_up <- eval(formula[[2]][[2]], d)
  d$ending <- eval(formula[[2]][[3]], d)
  riskRegression::CSC(update(formula, Hist(follow_up, ending) ~ .), d, eps = 1e-11, toler.chol = 1e-13)
}

risks <- function(fit) plogis(fit$linear.predictors[!is.na(fit$linear.predictors)])
events <- function(fit) as.integer(factor(fit$y)) - 1

# An external validation: a model of the odd rows, judged on the even ones.
held_out <- function(case, d) {
  fit <- lrm(as.formula(case$formula), d[c(TRUE, FALSE), ])
  test <- d[c(FALSE, TRUE), ]
  y <- as.integer(factor(eval(as.formula(case$formula)[[2]], test))) - 1
  p <- predict(fit, test, type = "fitted")
  known <- !is.na(p + y)
  list(p = unname(p[known]), y = y[known], data = test[known, ])
}

smooth_with_band <- function(p, y) {
  grid <- seq(min(p), max(p), length.out = 80)
  at <- predict(loess(y ~ p), data.frame(p = grid), se = TRUE)
  reach <- qt(0.975, at$df) * at$se.fit
  list(curve = cbind(predicted = grid, observed = unname(at$fit)),
       band = cbind(lower = unname(at$fit - reach), upper = unname(at$fit + reach)))
}

steps <- list(
  fit = function(fit, ...) {
    list(coefficients = coef(fit), errors = setNames(sqrt(diag(as.matrix(vcov(fit, intercepts = "all")))), names(coef(fit))),
         stats = fit$stats)
  },
  anova = function(fit, d, options, ...) {
    chosen <- c(lapply(options$variables, as.name), options[names(options) == "test"])
    list(table = unclass(do.call(anova, c(list(fit), chosen))))
  },
  levels = function(fit, d, ...) {
    new <- first_rows(fit, d)
    list(own = unname(predict(fit, new, type = "fitted.ind")),
         mean = unname(predict(fit, new, type = "mean")))
  },
  partial = function(fit, d, options, ...) {
    asked <- c(setNames(list(options$values), options$variable), options$at,
               list(ref.zero = isTRUE(options$ref_zero), conf.type = c(options$conf_type, "mean")[1]))
    at <- do.call(Predict, c(list(fit), asked))
    list(table = cbind(predicted = at$yhat, lower = at$lower, upper = at$upper))
  },
  effects = function(fit, ...) list(table = unclass(summary(fit))[, 1:7, drop = FALSE]),
  predict = function(fit, d, ...) {
    new <- first_rows(fit, d)
    at <- predict(fit, new, conf.int = 0.95)
    list(table = cbind(predicted = unname(at$linear.predictors), lower = unname(at$lower), upper = unname(at$upper)))
  },
  fastbw = function(fit, d, options, ...) {
    reduced <- do.call(fastbw, c(list(fit), options))
    tables <- list(coefficients = reduced$coefficients)
    if (length(reduced$factors.deleted)) {
      colnames(reduced$result)[5:6] <- c("Residual d.f.", "Residual P")
      tables$table <- reduced$result
    }
    tables
  },
  pentrace = function(fit, d, options, ...) {
    trace <- pentrace(fit, options$penalty)$results.all
    rownames(trace) <- NULL
    list(table = trace)
  },
  lrtest = function(fit, d, options, case) {
    list(table = rbind(lrtest(fit, do.call(case$fit, list(as.formula(options$formula), d)))$stats))
  },
  validate = function(fit, d, options, ...) {
    v <- resample(validate, fit, d, options)
    c(list(table = unclass(v)), if (!is.null(attr(v, "kept"))) list(kept = colSums(attr(v, "kept"))[fit$Design$assume != "strata"]))
  },
  calibrate = function(fit, d, options, ...) {
    cal <- resample(calibrate, fit, d, options)
    if (inherits(fit, "cph")) return(list(table = unclass(cal)[, , drop = FALSE]))
    error <- abs(plot(cal, riskdist = FALSE))  # the rug would draw random numbers
    table <- unclass(cal)
    rownames(table) <- NULL
    list(table = table, errors = c(mae = mean(error, na.rm = TRUE), mse = mean(error^2, na.rm = TRUE),
                                   q90 = unname(quantile(error, 0.9, na.rm = TRUE))))
  },
  survival = function(fit, d, options, ...) {
    new <- first_rows(fit, d)
    at <- lapply(options$times, function(u) survest(fit, new, times = u))
    list(table = do.call(rbind, lapply(at, function(s) cbind(predicted = c(s$surv), lower = c(s$lower), upper = c(s$upper)))))
  },
  proportional = function(fit, ...) {
    # cox.zph cannot read every cph fit, so it is given the same model as a coxph fit.
    terms <- lapply(fit$assign, function(columns) fit$x[, columns, drop = FALSE])
    names(terms) <- paste0("term", seq_along(terms))
    rows <- c(terms, list(y = fit$y, s = if (is.null(fit$strata)) rep(1, nrow(fit$x)) else fit$strata))
    same <- coxph(reformulate(c(names(terms), "strata(s)"), "y"), rows, x = TRUE, init = coef(fit), iter.max = 0, ties = fit$method)
    tests <- lapply(c("km", "identity", "rank"), function(g) cox.zph(same, g)$table)
    list(table = unname(do.call(cbind, tests)))
  },
  absolute_risk = function(fit, d, options, case) {
    list(table = unname(riskRegression::predictRisk(fit, d[1:25, ], times = options$times, cause = case$cause)))
  },
  loess = function(fit, ...) smooth_with_band(risks(fit), events(fit)),
  external = function(fit, d, options, case) {
    test <- held_out(case, d)
    low <- lowess(test$p, test$y, iter = 0)
    group <- if (is.null(options$group)) TRUE else test$data[[options$group]]
    grouped <- val.prob(test$p, test$y, group = group)
    c(list(given = cbind(p = test$p, y = test$y), val_prob = val.prob(test$p, test$y, pl = FALSE),
           grouped = grouped$stats, quantiles = grouped$quantiles,
           lowess = approx(low, xout = seq(min(test$p), max(test$p), length.out = 80), ties = mean)$y),
      smooth_with_band(test$p, test$y))
  },
  next_draw = function(...) list(table = runif(1))
)

run_case <- function(case) {
  d <- load_data(case)
  assign("dd", datadist(d[intersect(names(d), c(all.vars(as.formula(case$formula)), if (grepl("~ \\.", case$formula)) names(d)))]), globalenv())
  options(datadist = "dd")
  fit <- fit_model(case, d)
  if (isTRUE(fit$fail)) stop("the fit failed")
  if (!is.null(case$seed)) set.seed(case$seed, sample.kind = if (isTRUE(case$rounding)) "Rounding" else "Rejection")
  tables <- list()
  for (step in case$steps) {
    made <- tryCatch(lapply(steps[[step$call]](fit, d, step[names(step) != "call"], case), as_table),
                     error = function(e) list(error = conditionMessage(e)))
    tables[paste(step$call, names(made))] <- made
  }
  RNGkind(sample.kind = "Rejection")
  tables
}

cases <- fromJSON(arguments[1], simplifyDataFrame = FALSE)
results <- lapply(cases, function(case) {
  capture.output(made <- tryCatch(suppressMessages(suppressWarnings(run_case(case))),
                                  error = function(e) list(`fit error` = conditionMessage(e))))
  made
})
encode <- function(x) toJSON(x, digits = I(15), auto_unbox = TRUE, na = "null")
versions <- list(R = R.version.string, rms = format(packageVersion("rms")), Hmisc = format(packageVersion("Hmisc")))
lines <- sprintf('"%s": %s', c("versions", names(results)), vapply(c(list(versions), results), encode, ""))
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), arguments[3])
