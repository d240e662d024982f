# Simulates trials, and saves them with the results of lmerTest and emmeans as reference.json.
# Run it in this directory: Rscript reference.R
suppressMessages({library(lmerTest); library(emmeans); library(jsonlite)})
emm_options(lmer.df = "satterthwaite")
control <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10))
draw_effects <- function(levels, sd) rnorm(nlevels(factor(levels)), 0, sd)[factor(levels)]

# `sequences` has a row for each cow, or for each pen, and a column for each period.
simulate_trial <- function(sequences, cow_sd = 30, pen_size = 1, pen_sd = 0, missing = 0) {
  trial <- expand.grid(cow = seq_len(pen_size), pen = seq_len(nrow(sequences)),
                       period = seq_len(ncol(sequences)))
  trial$animal <- (trial$pen - 1) * pen_size + trial$cow
  level <- sequences[cbind(trial$pen, trial$period)]
  trial$treatment <- LETTERS[level]
  trial$y <- round(450 + 12 * level + 5 * trial$period + draw_effects(trial$animal, cow_sd) +
    draw_effects(trial$pen, pen_sd) + draw_effects(paste(trial$pen, trial$period), pen_sd / 2) +
    rnorm(nrow(trial), 0, 15), 1)
  trial$y[sample(nrow(trial), missing)] <- NA
  trial[c("animal", if (pen_size > 1) "pen", "period", "treatment", "y")]
}
repeat_rows <- function(rows, count) rows[rep(seq_len(nrow(rows)), length.out = count), , drop = FALSE]
two <- rbind(1:2, 2:1)
three <- rbind(1:3, c(2, 3, 1), c(3, 1, 2), c(1, 3, 2), c(2, 1, 3), 3:1)
four <- rbind(c(1, 2, 4, 3), c(2, 3, 1, 4), c(3, 4, 2, 1), c(4, 1, 3, 2))
parallel <- function(treatment_count, count, period_count = 1)
  repeat_rows(matrix(seq_len(treatment_count), treatment_count, period_count), count)
add_groups <- function(trial, name, size) {
  trial[[name]] <- (trial$animal - 1) %/% size + 1
  trial$y <- round(trial$y + draw_effects(trial[[name]], 20), 1)
  trial
}
add_covariate_period <- function(trial) {
  first <- trial[trial$period == 1, ]
  first$y <- round(ifelse(is.na(first$y), 450, first$y) + rnorm(nrow(first), 0, 20), 1)
  rbind(transform(first, period = 0, treatment = "A"), trial)
}

analyse_trial <- function(trial, formula) {
  data <- trial
  find_rows <- function(period) match(paste(trial$animal, period), paste(trial$animal, trial$period))
  data$baseline <- trial$y[find_rows(0)]
  previous <- trial$treatment[find_rows(trial$period - 1)]
  data$previous <- factor(ifelse(is.na(previous), "A", previous))
  data <- data[data$period > 0 & !is.na(data$y), ]
  for (name in intersect(names(data), c("animal", "pen", "period", "treatment", "block", "square")))
    data[[name]] <- factor(data[[name]])
  is_mixed <- length(findbars(formula)) > 0
  fit_model <- function(formula)
    if (is_mixed) lmer(formula, data, control = control) else lm(formula, data)
  test_term <- function(fit, term) {
    if (is_mixed) return(unname(unlist(anova(fit)[term, c("F value", "DenDF", "Pr(>F)")])))
    row <- drop1(fit, test = "F")[term, ]
    c(row[["F value"]], fit$df.residual, row[["Pr(>F)"]])
  }
  fit <- fit_model(formula)
  grid <- emmeans(fit, "treatment", data = data)
  means <- as.data.frame(grid)
  tests <- list(treatment = test_term(fit, "treatment"))
  if ("treatment:period" %in% labels(terms(formula))) {
    tests$interaction <- test_term(fit, "treatment:period")
  } else if (nlevels(data$period) > 1) {
    tests$`carry-over` <- test_term(fit_model(update(formula, ~ . + previous)), "previous")
  }
  csv <- capture.output(write.csv(trial, row.names = FALSE, quote = FALSE))
  list(formula = deparse1(formula), singular = is_mixed && isSingular(fit),
       lsmean = means$emmean, sem = means$SE, df = means$df, tests = tests,
       pairwise_p = I(as.data.frame(pairs(grid))$p.value), csv = paste(csv, collapse = "\n"))
}

crossover <- y ~ treatment + period + (1 | animal)
squares <- y ~ treatment + period + square + (1 | animal)
pens <- y ~ treatment + (1 | pen)
pen_crossover <- y ~ treatment + period + (1 | pen) + (1 | pen:period) + (1 | animal)
cases <- list(
  crossover = list(quote(simulate_trial(repeat_rows(two, 8))), crossover),
  crossover_unbalanced = list(quote(simulate_trial(repeat_rows(two, 11), missing = 3)), crossover),
  crossover_singular = list(quote(simulate_trial(repeat_rows(two, 8), 0)), crossover),
  switchback = list(quote(simulate_trial(repeat_rows(cbind(two, 1:2), 9), missing = 2)), crossover),
  incomplete_crossover = list(quote(simulate_trial(repeat_rows(three[, 1:2], 12))), crossover),
  latin_square = list(quote(simulate_trial(four)), crossover),
  replicated_squares = list(quote(add_groups(simulate_trial(repeat_rows(three, 12)), "square", 3)), squares),
  replicated_squares_unbalanced = list(
    quote(add_groups(simulate_trial(repeat_rows(four, 12), missing = 6), "square", 4)), squares),
  latin_square_unbalanced_singular = list(
    quote(simulate_trial(repeat_rows(three, 9), 0, missing = 3)), crossover),
  parallel = list(quote(simulate_trial(parallel(3, 17))), y ~ treatment),
  blocked_unbalanced = list(
    quote(add_groups(simulate_trial(parallel(3, 18), missing = 2), "block", 3)), y ~ treatment + block),
  blocked_covariate = list(
    quote(add_covariate_period(add_groups(simulate_trial(parallel(3, 24), missing = 1), "block", 3))),
    y ~ treatment + block + baseline),
  repeated_covariate = list(
    quote(add_covariate_period(simulate_trial(parallel(2, 14, 3), missing = 4))),
    y ~ treatment * period + baseline + (1 | animal)),
  pens = list(quote(simulate_trial(parallel(2, 6), 10, 5, 25)), pens),
  pens_unbalanced = list(quote(simulate_trial(parallel(3, 9), 10, 5, 25, 9)), pens),
  pens_covariate = list(quote(add_covariate_period(simulate_trial(parallel(2, 8), 20, 5, 40, 3))),
                        y ~ treatment + baseline + (1 | pen)),
  pen_crossover = list(quote(simulate_trial(repeat_rows(two, 6), 20, 4, 40)), pen_crossover),
  pen_latin_square_unbalanced = list(quote(simulate_trial(three, 20, 4, 40, 7)), pen_crossover)
)
# Each case takes the first seed whose fit is singular if its name says so, and otherwise is not.
results <- Map(function(name, case) {
  for (seed in 1:100) {
    set.seed(seed)
    result <- suppressMessages(analyse_trial(eval(case[[1]]), case[[2]]))
    if (result$singular == grepl("singular", name)) return(result)
  }
}, names(cases), cases)
versions <- sapply(c("lme4", "lmerTest", "emmeans"), function(name) format(packageVersion(name)))
write_json(list(versions = as.list(versions), cases = results), "reference.json",
           auto_unbox = TRUE, digits = I(8), pretty = TRUE)
