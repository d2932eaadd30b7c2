# Writes the data sets that the cases use, and those in the package. Run from the project's root.
sources <- list(
  MASS = c("bacteria", "biopsy", "birthwt", "Boston", "Cars93", "housing", "Melanoma", "Pima.tr2"),
  boot = c("nodal", "remission", "urine"),
  datasets = c("airquality", "infert", "swiss"),
  rpart = "kyphosis",
  survival = c("gbsg", "heart", "kidney", "lung", "mgus2", "pbc", "veteran")
)
for (package in names(sources)) for (name in sources[[package]]) {
  write.csv(getExportedValue(package, name), sprintf("validation/data/%s.csv", name), row.names = FALSE)
}
shipped <- list(insteval = lme4::InstEval, flchain = survival::flchain, gbsg = survival::gbsg,
                rotterdam = survival::rotterdam)
for (name in names(shipped)) {
  write.csv(shipped[[name]], gzfile(sprintf("rmscal/datasets/%s.csv.gz", name), compression = 9),
            row.names = FALSE, quote = name == "flchain")
}
