# Writes the three r_*.csv files. Needs the package sandwich.
set.seed(1)
t <- sort(c(0, 1, round(runif(28), 4)))
y <- round(sin(5 * t) + rnorm(30, sd = 0.2), 4)
local <- function(degree, term) sapply(t, function(at) {
  offset <- t - at
  fit <- lm(y ~ poly(offset, degree, raw = TRUE), weights = dnorm(offset / 0.1))
  coef(fit)[[term + 1]] * factorial(term)
})
write.csv(data.frame(
  t, y, d1_0 = local(1, 0), d1_1 = local(1, 1),
  d2_0 = local(2, 0), d2_1 = local(2, 1), d2_2 = local(2, 2)
), "r_polynomials.csv", row.names = FALSE)

group <- rep(1:40, each = 2)
dose <- round(rnorm(40)[group] + rnorm(80, sd = 0.5), 3)
site <- sample(c("east", "north", "west"), 80, replace = TRUE)
y <- round(3 * dose + 4 * (site == "west") + rnorm(40)[group] + rnorm(80), 3)
fit <- lm(y ~ dose + site)
errors <- sqrt(diag(sandwich::vcovJK(fit, cluster = group, center = "estimate")))
write.csv(data.frame(group, dose, site, y), "r_linear_data.csv", row.names = FALSE)
write.csv(
  data.frame(coefficient = coef(fit), std_error = errors)[-1, ],
  "r_coefficients.csv"
)
