expected <- read.csv("expected.csv")
for (i in unique(expected$check)) with(expected[expected$check == i, ], {
  r <- as.numeric(found[[i]])
  agree <- r == value | abs(r - value) <= tolerance | is.na(r) & is.na(value)
  if (length(r) != length(value) || !isTRUE(all(agree))) stop("R differs in ", output[1])
})
cat("R agrees with pycare in all", nrow(expected), "numbers.\n")
