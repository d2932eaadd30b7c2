# Writes the R files beside it.
small <- data.frame(
  stage = ordered(c("high", "low", "mid", NA), c("low", "mid", "high")),
  sex = factor(c("f", "m", NA, "f"), c("m", "f")),
  count = c(1L, NA, 3L, 4L),
  smoker = c(NA, TRUE, FALSE, TRUE),
  city = c("Basel", "Bern", NA, "Chur"),
  seen = as.Date(c("2024-01-31", NA, "2024-02-01", "2024-02-02"))
)
other <- 1:3
saveRDS(small, "small.rds")
save(other, small, file = "small.rda")

classes <- data.frame(
  age = haven::labelled_spss(c(50, 999, 70), c(unknown = 999), na_values = 999),
  smokes = haven::labelled(c(1, 0, 1), c(no = 0, yes = 1)),
  coded = haven::labelled(c("M", "F", "M"), c(Male = "M", Female = "F")),
  kept = addNA(factor(c("a", NA, "b"))),
  at = as.POSIXct("2024-01-31 12:00", tz = "UTC")
)
classes$scaled <- scale(1:3)
classes$pair <- cbind(1:3, 4:6)
saveRDS(classes, "classes.rds")

# Text as R on Windows writes it: marked as latin1, or not marked at all.
marked <- "caf\xe9 \x80"
Encoding(marked) <- "latin1"
texts <- data.frame(
  region = c("NA", "EU", NA), marked = marked, until = as.Date(c("9999-12-31", "2024-01-31", NA)),
  id = bit64::as.integer64(c("100000000000000001", "100000000000000002", NA))
)
saveRDS(texts, "texts.rds")
saveRDS(data.frame(place = "caf\xe9"), "unmarked.rds", version = 2)
saveRDS(data.frame(a = 1, a = 2, check.names = FALSE), "twice.rds")
model <- glm(smoker ~ count, binomial, small)
helper <- compiler::cmpfun(function(x) x + 1)
save(model, helper, small, file = "workspace.RData")
