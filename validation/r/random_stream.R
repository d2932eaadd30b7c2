# Rscript random_stream.R OUT.json
# Draws of every kind that RRandom offers, one after another from each seed.
draws <- function(seed, kind) {
  suppressWarnings(set.seed(seed, sample.kind = kind))
  tied <- c(3, 1, 1, 2, 3, 0, 1, 2, 2, 5, 1)
  list(
    runif = runif(5), rnorm = rnorm(20), rbinom = rbinom(21, 1, seq(0, 1, 0.05)),
    one = sample(1, 3, TRUE), small = sample(7, 20, TRUE), power_of_two = sample(1024, 20, TRUE),
    below_two_words = sample(32768, 10, TRUE), two_words = sample(32769, 10, TRUE),
    largest = sample(.Machine$integer.max, 10, TRUE), permutation = sample(40),
    across_two_words = tail(sample(33000, 400), 10), hashed = tail(sample(2e7, 20000), 10),
    unequal = sample(11, 40, TRUE, tied), unequal_without = sample(11, 9, FALSE, tied),
    alias = suppressWarnings(sample(330, 60, TRUE, rep(tied, 30))), after = runif(2),
    runif_between = runif(4, 2, c(4, 2, 6, 10)), rnorm_scaled = rnorm(4, 1:4, c(1, 0, 0.5, 2)),
    values = sample(c(10, 30, 20), 8, TRUE)
  )
}
grid <- expand.grid(seed = c(124, 0, -7, 2147483647), kind = c("Rejection", "Rounding"), stringsAsFactors = FALSE)
streams <- setNames(Map(draws, grid$seed, grid$kind), paste(tolower(grid$kind), grid$seed))
jsonlite::write_json(c(list(versions = list(R = R.version.string)), streams), commandArgs(TRUE)[1],
                     digits = I(17), auto_unbox = TRUE)
