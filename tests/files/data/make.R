# Writes the files of R and of haven in this folder: Rscript make.R, in a UTF-8 locale.
library(haven)
d <- data.frame(
  x = c(1.5, NA, NaN, -2), k = c(1L, NA, 3L, 4L), flag = c(TRUE, NA, FALSE, TRUE),
  word = c("Zürich", NA, "NA", iconv("é", "UTF-8", "latin1")),
  size = factor(c("small", "large", NA, "small"), c("small", "medium", "large"), ordered = TRUE),
  dose = addNA(factor(c(2, 0.5, NA, 2))),
  day = as.Date(c("2024-02-29", NA, "1500-01-01", "9999-12-31")),
  moment = as.POSIXct(c("2024-06-01 12:00:00.25", NA, NA, NA), tz = "Europe/Zurich"),
  wait = as.difftime(c(1, 2, NA, 4), units = "weeks"), row.names = letters[1:4]
)
attr(d$x, "label") <- "A measure"
d$item <- labelled(c(1, 2, tagged_na("a"), 2), c(no = 1, yes = 2, refused = tagged_na("a")), "An item")
d$spss <- labelled_spss(c(1, 9, -1, 2), c(low = 1, refused = 9), na_values = 9, na_range = c(-Inf, -1))
d$big <- bit64::as.integer64(c("9007199254740993", NA, "-1", "0"))
d$scaled <- scale(1:4, scale = FALSE)
d$pair <- cbind(u = 1:4, v = 5:8)
d$items <- list(1, 2, "a", NULL)
saveRDS(d, "frame.rds")
survey <- data.frame(n = 1:3, x = c(0.5, 1, 2), code = as.character(11:13))
tibble <- tibble::as_tibble(survey)
table <- data.table::as.data.table(survey)
matrix <- cbind(n = 1:3, x = c(0.5, NA, 2)); rownames(matrix) <- c("a", "b", "c")
bare <- unname(matrix)
part <- survey[c(3, 1), ]
fit <- lm(x ~ n, survey)
twice <- function(x) 2 * x
save(tibble, table, matrix, bare, part, fit, twice, file = "several.RData", compress = "xz")
save(survey, twice, file = "one.rda", version = 2)
saveRDS(fit, "model.rds")
saveRDS(list(first = survey, second = matrix), "list.rds")
saveRDS(setNames(survey, c("a", "a", "b")), "repeated.rds")
write_sav(d[c("x", "spss", "size")], "haven.zsav", compress = "zsav")
write_dta(d[c("x", "item", "size")], "haven.dta")
