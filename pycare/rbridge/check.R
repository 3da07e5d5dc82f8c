expected <- read.csv("expected.csv")
for (ours in split(expected, expected$check)) {
  r <- as.numeric(found[[ours$check[1]]])
  agree <- with(ours, r == value | abs(r - value) <= tolerance | is.na(r) & is.na(value))
  if (length(r) != nrow(ours) || !isTRUE(all(agree))) stop("R differs in ", ours$output[1])
}
cat("R agrees with pycare in all", nrow(expected), "numbers.\n")
