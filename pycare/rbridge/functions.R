# The functions that a twin may call. A script gets a copy of those that it calls, each with its
# comment, so a function is one paragraph without a blank line, below those that it calls.

# Drops incomplete rows, except for gaps in predictors that are plain columns of numbers.
omit_unfillable <- function(frame) {
  model <- attr(frame, "terms")
  uses <- attr(model, "factors") > 0
  bare <- vapply(as.list(attr(model, "variables"))[-1], is.name, NA)
  levelled <- vapply(frame[seq_along(bare)], function(x) is.factor(x) || is.character(x), NA)
  in.interaction <- rowSums(uses[, attr(model, "order") > 1, drop = FALSE]) > 0
  spared <- which(rowSums(uses) == 0 | (bare & !levelled & !in.interaction))
  spared <- setdiff(spared, c(attr(model, "response"), attr(model, "offset")))
  frame[complete.cases(frame[setdiff(seq_along(frame), spared)]), , drop = FALSE]
}

fill_with_means <- function(X, w = rep(1, nrow(X))) {
  apply(X, 2, function(x) replace(x, is.na(x), weighted.mean(x, w, na.rm = TRUE)))
}

# Blom's scores. Tied values share the mean of theirs.
normal_scores <- function(y) {
  if (is.matrix(y)) return(apply(y, 2, normal_scores))
  ranks <- rank(y, na.last = "keep", ties.method = "first")
  ave(qnorm((ranks - 3 / 8) / (sum(!is.na(y)) + 1 / 4)), match(y, y))
}

# The martingale residuals of a Cox model of the covariates alone.
cox_residuals <- function(y, Z = NULL) {
  tight <- survival::coxph.control(1e-14, 1e-15, iter.max = 100, timefix = FALSE)
  outcome <- survival::Surv(y[, 1], y[, 2])
  cox <- if (is.null(Z)) outcome ~ 1 else outcome ~ Z
  resid(survival::coxph(cox, ties = "breslow", control = tight))
}

# care takes no weights, so the scores are put together from corpcor.
weighted_carscore <- function(X, y, w, lambda, diagonal = FALSE) {
  if (missing(lambda)) lambda <- corpcor::estimate.lambda(cbind(y, X), w, verbose = FALSE)
  rho <- apply(X, 2, function(x) cov.wt(cbind(x, y), w, cor = TRUE)$cor[1, 2])
  scores <- if (diagonal) rho else
    corpcor::crossprod.powcor.shrink(X, cbind(rho), -1/2, lambda, w, verbose = FALSE)
  structure((1 - lambda) * c(scores), names = colnames(X), lambda = lambda, correlations = rho)
}

# The test errors of one fold: `score` the columns that `screen` keeps, and `refit` the best.
fold_errors <- function(X, y, X.test, y.test) {
  kept <- screen(X, y)
  if (length(kept)) kept <- kept[order(-score(X[, kept, drop = FALSE], y)^2)]
  models <- refit(X, y, lapply(sizes, function(size) kept[seq_len(min(size, length(kept)))]))
  colMeans((predict(models, X.test, verbose = FALSE) - y.test)^2)
}

# The same, once the covariates are regressed out with the coefficients of the training rows.
adjusted_fold_errors <- function(X, y, X.test, y.test) {
  z <- 1:(1 + ncol(Z))
  b <- qr.coef(qr(X[, z]), cbind(y, X[, -z]))
  b[is.na(b)] <- 0
  train <- cbind(y, X[, -z]) - X[, z] %*% b
  test <- cbind(y.test, X.test[, -z, drop = FALSE]) - X.test[, z, drop = FALSE] %*% b
  fold_errors(train[, -1, drop = FALSE], train[, 1], test[, -1, drop = FALSE], test[, 1])
}

# relaimpo learns of interactions only from an lm fit, so each main effect is made again from its
# columns: a number, or the factor whose contrasts they are.
main_effects <- function(X, columns) {
  keys <- function(x) apply(x, 1, function(row) paste(sprintf("%a", row + 0), collapse = " "))
  factor_of <- function(x) structure(factor(keys(x), keys(unique(x))), contrasts = unique(x))
  lapply(columns, function(j) if (length(j) == 1) X[, j] else factor_of(unname(X[, j])))
}

# The R-squared of several responses together, with weights, which vegan does not take.
weighted_redundancy <- function(x, Y, w, adjusted = FALSE) {
  unexplained <- function(fit) sum(w * fit$residuals^2) / if (adjusted) fit$df.residual else 1
  1 - unexplained(lm.wfit(cbind(1, x), Y, w)) / unexplained(lm.wfit(matrix(1, nrow(Y)), Y, w))
}

# A function that gives the pseudo R-squared of a GLM on some columns. `density` is the
# log-likelihood of one observation, so a row of binomial counts counts once for each trial.
pseudo_r_squared <- function(y, family, kind, density, w = NULL, offset = numeric(NROW(y))) {
  if (is.character(y)) y <- factor(y)
  control <- glm.control(epsilon = 1e-14, maxit = 200)
  null <- glm(y ~ 1, family, weights = w, offset = offset, control = control)
  y <- null$y
  w <- null$prior.weights
  # With large weights, such as a survey's, R starts a binomial fit so near 0 and 1 that it diverges.
  flat <- rep(weighted.mean(y, w), length(y))
  null <- glm(y ~ 1, family, weights = w, offset = offset, mustart = flat, control = control)
  l0 <- if (kind != "deviance") sum(w * density(y, fitted(null)))
  function(x) {
    x <- cbind(1, x)
    refit <- function(b) glm.fit(x, y, w, b, offset = offset, family = family, control = control)
    fit <- tryCatch(refit(NULL), error = function(e) NULL)
    failed <- is.null(fit) || !fit$converged || fit$deviance > null$deviance
    if (failed) fit <- refit(c(coef(null), numeric(ncol(x) - 1)))
    gain <- (null$deviance - fit$deviance) / 2
    switch(kind,
      mcfadden = -gain / l0,
      cox_snell = 1 - exp(-2 * gain / sum(w)),
      nagelkerke = (1 - exp(-2 * gain / sum(w))) / (1 - exp(2 * l0 / sum(w))),
      estrella = 1 - max(1 + gain / l0, 0)^(-2 * l0 / sum(w)),
      deviance = 2 * gain / null$deviance
    )
  }
}

# MuMIn counts trials only in a response of two columns. A row without trials is left out.
successes_and_failures <- function(y, trials = 1) {
  if (is.character(y) || is.factor(y)) y <- as.integer(factor(y)) - 1
  y <- round(trials * if (is.matrix(y)) y else cbind(y, 1 - y))
  y[rowSums(y) == 0, ] <- NA
  y
}

# A function that gives the measure of some terms, by position, with the columns `always`.
submodels <- function(measure, X, terms, always = NULL, empty = 0) function(chosen) {
  columns <- c(always, unlist(terms[chosen]))
  if (length(columns)) measure(X[, columns, drop = FALSE]) else empty
}

# What each term adds when it enters first, and when it enters last.
first_and_last <- function(value, terms) {
  all <- setNames(seq_along(terms), names(terms))
  list(
    rsquared = value(all),
    decomposed = value(all) - value(NULL),
    first = sapply(all, value) - value(NULL),
    last = value(all) - sapply(all, function(term) value(all[-term]))
  )
}

# domir takes the empty model's value to be 0, and its terms must be names.
dominance <- function(value, terms) {
  labels <- make.names(names(terms), unique = TRUE)
  base <- value(NULL)
  domir::domir(reformulate(labels), function(f) value(match(all.vars(f), labels)) - base)
}

# The mean gain of each term over the orderings in which it follows its `parents`. domir would let
# an interaction enter before its main effects, so this is pycare's own R code.
hierarchical_lmg <- function(value, terms, parents) {
  p <- length(terms)
  sets <- lapply(0:(2^p - 1), function(mask) which(bitwAnd(mask, 2^(1:p - 1)) > 0))
  valid <- which(vapply(sets, function(set) all(unlist(parents[set]) %in% set), NA))
  values <- before <- after <- numeric(2^p)
  values[valid] <- vapply(sets[valid], value, 0)
  # The numbers of orderings that lead to each set, and from it to the full model.
  before[1] <- after[2^p] <- 1
  for (i in valid[-1]) before[i] <- sum(before[i - 2^(sets[[i]] - 1)])
  for (i in rev(valid)[-1]) after[i] <- sum(after[i + 2^(setdiff(1:p, sets[[i]]) - 1)])
  sapply(setNames(1:p, names(terms)), function(term) {
    from <- Filter(function(i) !term %in% sets[[i]], valid)
    to <- from + 2^(term - 1)
    sum(before[from] * after[to] * (values[to] - values[from])) / after[1]
  })
}

# yhat fits only single columns by least squares. So it lists the submodels of stand-in data, and
# their R-squared are then replaced.
commonality <- function(value, terms) {
  labels <- make.names(c("response", names(terms)), unique = TRUE)
  stand.in <- setNames(data.frame(sin(outer(1:50, seq_along(labels)))), labels)
  models <- yhat::aps(stand.in, "response", as.list(labels[-1]))
  of.mask <- function(mask) value(which(bitwAnd(mask, models$ivID) > 0))
  models$APSMatrix[, "R2"] <- vapply(models$apsBitMap, of.mask, 0) - value(NULL)
  list(parts = yhat::commonality(models)[, 1], aps = models$APSMatrix)
}

# A term of several columns goes into the frame as a matrix, and so stays one term.
# dominanceanalysis looks for that frame by name in the global environment.
reproducibility <- function(X, y, terms, b, always = NULL) {
  variables <- data.frame(y)
  for (j in seq_along(terms)) variables[[paste0("V", j)]] <- unname(X[, terms[[j]]])
  if (length(always)) variables$always <- unname(X[, always])
  .pycare.data <- assign(".pycare.data", variables, globalenv())
  on.exit(rm(".pycare.data", envir = globalenv()))
  model <- eval(bquote(lm(.(reformulate(names(variables)[-1], "y")), data = .pycare.data)))
  summary(dominanceanalysis::bootDominanceAnalysis(model, b, if (length(always)) "always"))$r2$Rep
}

# All pairs, by a statistic that has one scale for all. Its null is fitted, unless kappa is given.
standardised_edges <- function(X, pcor, kappa = NULL) {
  omega <- unclass(corpcor::invcor.shrink(X, attr(pcor, "lambda"), verbose = FALSE))
  spread <- sqrt(diag(omega %*% cor(X) %*% omega))
  pairs <- which(lower.tri(omega), arr.ind = TRUE)
  statistic <- (-omega / outer(spread, spread))[pairs]
  pval <- if (is.null(kappa)) {
    fdrtool::fdrtool(statistic / sd(statistic), plot = FALSE, verbose = FALSE)$pval
  } else {
    2 * fdrtool::pcor0(-abs(statistic), kappa)
  }
  edges <- data.frame(pcor = pcor[pairs], pval, node1 = colnames(X)[pairs[, 2]],
                      node2 = colnames(X)[pairs[, 1]])
  edges$qval <- p.adjust(pval, "BH")
  edges[order(-abs(statistic)), ]
}
