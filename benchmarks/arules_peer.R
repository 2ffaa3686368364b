# The round trip of arules, through psql. It prints the rows stored and the seconds, without R's start-up.
# Arguments: the DSN, the table, "rules" or "itemsets", the least count and the least confidence.
suppressMessages(library(arules))
given <- commandArgs(trailingOnly = TRUE)
psql <- function(statement, mode) pipe(paste("psql -qX", shQuote(given[1]), "-c", shQuote(statement)), mode)
started <- Sys.time()

source <- psql(sprintf("COPY (SELECT string_agg(item::text, '|') FROM %s GROUP BY basket) TO STDOUT", given[2]), "r")
baskets <- suppressWarnings(as(strsplit(readLines(source), "|", fixed = TRUE), "transactions"))
close(source)
limits <- list(support = (as.numeric(given[4]) - 0.5) / length(baskets), maxlen = 100, maxtime = 0)
if (given[3] == "rules") {
  limits <- c(limits, confidence = as.numeric(given[5]) - 1e-9, minlen = 2)
  found <- apriori(baskets, limits, control = list(verbose = FALSE))
  rows <- paste(labels(rhs(found)), labels(lhs(found)), quality(found)$support, quality(found)$confidence, sep = "\t")
  columns <- "head text[], body text[], support float8, confidence float8"
} else {
  found <- apriori(baskets, c(limits, target = "frequent itemsets"), control = list(verbose = FALSE))
  rows <- paste(labels(found), quality(found)$count, sep = "\t")
  columns <- "items text[], count float8"
}
target <- psql(sprintf("DROP TABLE IF EXISTS peer; CREATE TABLE peer (%s); COPY peer FROM STDIN", columns), "w")
writeLines(rows, target)
close(target)
cat(length(found), as.numeric(Sys.time() - started, units = "secs"))
