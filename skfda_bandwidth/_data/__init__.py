"""Read what users pass as checked curves, covariates and responses.

`inputs` reads the training X and records its form (grid, basis or columns), to
which new data are later converted. `rows` reads y, weights and groups.
`completion` fills in the points that a curve lacks.
"""
