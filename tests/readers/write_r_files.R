# Writes the two R files beside it.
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
