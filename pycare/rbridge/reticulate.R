# reticulate drops an index of several levels, and cannot read the text of pandas 3. Once this file
# is sourced, each pandas table reaches R with such an index as columns, and its text as characters.
# Without the option, reticulate would send a logical column's NA to Python as TRUE.
options(reticulate.pandas_use_nullable_dtypes = TRUE)
local({
  home <- asNamespace("reticulate")
  convert <- getS3method("py_to_r", "pandas.core.frame.DataFrame", envir = home)
  flattened <- reticulate::import("pycare.rbridge.exporting", convert = FALSE)$flattened
  registerS3method("py_to_r", "pycare.table", function(x) convert(flattened(x)), home)
  frames <- c("pandas.DataFrame", "pandas.core.frame.DataFrame")
  reticulate::register_class_filter(function(classes) {
    if (any(classes %in% frames)) union("pycare.table", classes) else classes
  })
})
