# What the bridge itself asks of R.

# The names of a power link and of a negative binomial hold their parameters only rounded.
family_of <- function(fit) {
  family <- family(fit)
  link <- if (startsWith(family$link, "mu^")) log2(family$linkfun(2)) else family$link
  list(family$family, link, family$variance(1) - 1)
}

parts_of_lm <- function(fit, generalised) {
  design <- model.matrix(fit)
  frame <- model.frame(fit)
  uses <- attr(terms(fit), "factors") > 0
  is_factor <- function(x) is.factor(x) || is.character(x) || is.logical(x)
  factors <- vapply(frame[seq_len(nrow(uses))], is_factor, NA)
  numbers <- function(x) if (!is.null(x)) as.double(unclass(x))
  # The first column of a term that sums to 1 is the intercept, or a dummy that stands for it.
  owner <- attr(design, "assign")
  sums_to_one <- rowSums(rowsum(t(design), owner) != 1) == 0
  kept <- !seq_along(owner) %in% match(TRUE, sums_to_one[as.character(owner)])
  list(
    has_intercept = attr(terms(fit), "intercept") == 1,
    spans_intercept = any(sums_to_one),
    response = names(frame)[1],
    y = numbers(if (generalised) fit$y else model.response(frame)),
    x = design[, kept, drop = FALSE],
    weights = numbers(if (generalised) fit$prior.weights else model.weights(frame)),
    weighted_trials = is.matrix(model.response(frame)) && any(model.weights(frame) != 1),
    offset = numbers(model.offset(frame)),
    fitted = numbers(if (generalised) fit$linear.predictors else fit$fitted.values),
    dropped = as.integer(fit$na.action),
    owner = owner[kept],
    categorical = colSums(uses & factors) > 0,
    variables = apply(uses, 2, function(used) rownames(uses)[used], simplify = FALSE)
  )
}

# From the attributes, since R knows SPSS's missing codes only while haven is loaded.
is_missing <- function(x) {
  values <- as.vector(unclass(x))
  limits <- attr(x, "na_range")
  coded <- values %in% attr(x, "na_values")
  if (!is.null(limits)) coded <- coded | values >= limits[1] & values <= limits[2]
  as.vector(is.na(x)) | coded
}

# NULL for a class that R does not read as the numbers it stores.
plain_numbers <- function(x) {
  stored <- as.double(unclass(x))
  read <- tryCatch(as.vector(as.double(x))[seq_along(is.na(x))], error = function(e) NULL)
  if (inherits(x, "haven_labelled") || identical(read, stored)) replace(stored, is_missing(x), NA)
}

relaimpo_object <- function(class, slots) {
  object <- methods::new(methods::getClass(class, where = asNamespace("relaimpo")))
  for (name in names(slots)) methods::slot(object, name) <- slots[[name]]
  object@call <- quote(pycare())
  object
}

# The code sees only its inputs, this file, and R's own packages and default settings. The user's
# settings and random stream are put back afterwards.
run <- function(code, inputs, unmask) {
  seed <- globalenv()$.Random.seed
  generator <- RNGkind()
  settings <- options(
    contrasts = c(unordered = "contr.treatment", ordered = "contr.poly"), na.action = "na.omit",
    OutDec = ".", digits = 7, scipen = 0, warn = 0, matprod = "default", boot.parallel = "no"
  )
  on.exit({
    suppressWarnings({
      RNGkind(generator[1], generator[2], generator[3])
      rm(".Random.seed", envir = globalenv())
    })
    if (!is.null(seed)) assign(".Random.seed", seed, globalenv())
    options(settings)
  })
  RNGkind("default", "default", "default")
  if (unmask) {
    # relaimpo does not import all it uses, and would find a user's `var` before R's own.
    masks <- Filter(function(name) {
      exists(name, parent.env(globalenv()), mode = "function") &&
        !bindingIsActive(name, globalenv()) && !bindingIsLocked(name, globalenv()) &&
        is.function(globalenv()[[name]])
    }, ls(globalenv()))
    hidden <- mget(masks, globalenv())
    on.exit(list2env(hidden, globalenv()), add = TRUE)
    rm(list = masks, envir = globalenv())
  }
  scope <- list2env(inputs, parent = parent.env(environment()))
  code <- parse(text = code)
  tryCatch({
    utils::capture.output(suppressMessages(suppressWarnings(value <- eval(code, scope))))
    list(value, NULL)
  }, error = function(e) list(NULL, enc2utf8(conditionMessage(e))))
}
