# Writes the data sets that the cases use. Run from the project's root.
sources <- list(
  MASS = c("bacteria", "biopsy", "birthwt", "Boston", "Cars93", "housing", "Melanoma", "Pima.tr2"),
  boot = c("nodal", "remission", "urine"),
  datasets = c("airquality", "infert", "swiss"),
  rpart = "kyphosis",
  survival = c("gbsg", "pbc")
)
for (package in names(sources)) for (name in sources[[package]]) {
  write.csv(getExportedValue(package, name), sprintf("validation/data/%s.csv", name), row.names = FALSE)
}
write.csv(lme4::InstEval, gzfile("rmscal/datasets/insteval.csv.gz", compression = 9),
          row.names = FALSE, quote = FALSE)
