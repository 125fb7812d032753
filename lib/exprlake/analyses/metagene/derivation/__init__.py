"""Growing the signature: each cohort's seed network, then one ranking of genes over all cohorts."""
