"""Testing signatures on survival: each cohort's Cox models and forests, then estimates over all cohorts."""
