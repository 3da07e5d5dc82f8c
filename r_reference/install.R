# Installs the R packages that pycare is checked against: Rscript r_reference/install.R
wanted <- c(
  "care", "corpcor", "crossval", "fdrtool", "relaimpo", "sda",
  "domir", "dominanceanalysis", "glmm.hp", "lme4", "MuMIn", "rdacca.hp", "vegan",
  "mitools", "survey", "survival", "yhat"
)
absent <- function() wanted[!vapply(wanted, requireNamespace, NA, quietly = TRUE)]

if (length(absent())) {
  library <- .libPaths()[1]
  if (file.access(library, 2) != 0) {
    library <- Sys.getenv("R_LIBS_USER")
    dir.create(library, recursive = TRUE, showWarnings = FALSE)
    .libPaths(library)
  }
  repos <- getOption("repos")
  if (is.null(repos) || "@CRAN@" %in% repos) repos <- "https://cloud.r-project.org"
  install.packages(absent(), library, repos)
}
if (length(absent())) stop("could not install: ", toString(absent()), call. = FALSE)
cat("Installed:", toString(wanted), "\n")
