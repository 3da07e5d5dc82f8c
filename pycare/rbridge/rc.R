# The RC algorithm of Bontempi's "A Statistic Criterion for Reducing Indeterminacy in Linear Causal
# Modeling", written literally and slowly from the paper. This is pycare's own code, not the
# author's: no R package implements RC.

# Equations (5) and (6): fit both structures, and compare their implied matrices.
criterion <- function(x1, x2, x3) {
  implied <- function(A) tcrossprod(solve(diag(3) - A))
  A1 <- A2 <- matrix(0, 3, 3)
  A1[2, 1] <- coef(lm(x2 ~ x1))[2]
  A1[3, 1:2] <- coef(lm(x3 ~ x1 + x2))[2:3]
  A2[3, 1] <- coef(lm(x3 ~ x1))[2]
  A2[2, c(1, 3)] <- coef(lm(x2 ~ x1 + x3))[2:3]
  difference <- implied(A1) - implied(A2)
  difference[3, 3] + difference[2, 2]
}

loo_error <- function(X, y) {
  errors <- sapply(seq_along(y), function(i) {
    y[i] - sum(c(1, X[i, ]) * lm.fit(cbind(1, X)[-i, ], y[-i])$coefficients)
  })
  mean(errors^2)
}

normalise <- function(x) if (diff(range(x)) > 0) (x - min(x)) / diff(range(x)) else 0 * x

# Equation (14). The result has a row for each step.
rc <- function(X, y, k, lambda, start = "pair") {
  loo <- function(set) loo_error(X[, sort(set), drop = FALSE], y)
  C <- function(given, judged) criterion(X[, given], X[, judged], y)
  scored <- function(errors, mean_c) {
    relevance <- normalise(-errors)
    data.frame(mean_c, relevance, causal = normalise(mean_c),
               score = (1 - lambda) * relevance + lambda * normalise(mean_c))
  }
  alone <- sapply(seq_len(ncol(X)), loo)
  if (start == "pair") {
    pairs <- subset(expand.grid(given = seq_len(ncol(X)), judged = seq_len(ncol(X))), given != judged)
    table <- scored(apply(pairs, 1, loo), mapply(C, pairs$given, pairs$judged))
    best <- order(-table$score, alone[pairs$judged])[1]
    selected <- c(pairs$judged[best], pairs$given[best])
    path <- table[c(best, best), ]
  } else {
    selected <- which.min(alone)
    path <- data.frame(mean_c = NA, relevance = 1, causal = NA, score = 1)
  }
  while (length(selected) < k) {
    rest <- setdiff(seq_len(ncol(X)), selected)
    table <- scored(sapply(rest, function(j) loo(c(selected, j))),
                    sapply(rest, function(j) mean(sapply(selected, C, judged = j))))
    best <- order(-table$score, -table$relevance)[1]
    selected <- c(selected, rest[best])
    path <- rbind(path, table[best, ])
  }
  cbind(selected, loo_mse = sapply(seq_len(k), function(d) loo(selected[1:d])), path)
}
