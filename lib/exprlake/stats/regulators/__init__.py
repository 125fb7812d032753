"""What drives a subtype: the pathway, rule, cluster and network methods of Sanga et al. 2009.

Matrices here are genes by samples, without missing values. ``cohorts`` gives the sizes of consecutive runs of
samples. Beside the usual axis suffixes, ``v`` is a node of a Bayesian network and ``w`` a weighting of the
samples.
"""
