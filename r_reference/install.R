# Installs the R packages that pycare is checked against: Rscript r_reference/install.R
wanted <- c(
  "care", "corpcor", "crossval", "fdrtool", "GeneNet", "relaimpo", "sda",
  "domir", "dominanceanalysis", "glmm.hp", "lme4", "MuMIn", "rdacca.hp", "vegan",
  "mitools", "survey", "survival", "yhat"
)
absent <- function(names = wanted) names[!vapply(names, requireNamespace, NA, quietly = TRUE)]

# The current MuMIn needs R 4.4. The records were made with this one, which needs R 4.2.
install_archived_mumin <- function(library, repos) {
  imports <- absent(c("insight", "Matrix", "nlme")) # R fetches none for a package given by URL
  if (length(imports)) install.packages(imports, library, repos)
  cran <- if ("CRAN" %in% names(repos)) repos[["CRAN"]] else repos[[1]]
  archive <- paste0(contrib.url(cran, "source"), "/Archive/MuMIn/MuMIn_1.47.5.tar.gz")
  install.packages(archive, library, repos = NULL, type = "source")
}

if (length(absent())) {
  library <- .libPaths()[1]
  if (file.access(library, 2) != 0) {
    library <- Sys.getenv("R_LIBS_USER")
    dir.create(library, recursive = TRUE, showWarnings = FALSE)
    .libPaths(library)
  }
  repos <- getOption("repos")
  if (is.null(repos) || "@CRAN@" %in% repos) repos <- "https://cloud.r-project.org"
  if ("MuMIn" %in% absent() && getRversion() < "4.4") install_archived_mumin(library, repos)
  if (length(absent())) install.packages(absent(), library, repos)
}
if (length(absent())) stop("could not install: ", toString(absent()), call. = FALSE)
cat("Installed:", toString(wanted), "\n")
