"""The numerical core: arrays and pandas frames in, arrays and frames out. No Spark and no files.

A method with several parts has a package. The modules beside them are small, and most serve several methods.

An array's name ends in one letter for each axis, so that ``values_sg`` is samples by features:

- ``g`` features or genes
- ``s`` samples
- ``d`` studies or datasets
- ``p`` permutations or draws
- ``t`` tissues
- ``k`` components, clusters or sets
- ``c`` covariates

A module that needs another axis names it in its docstring.
"""
