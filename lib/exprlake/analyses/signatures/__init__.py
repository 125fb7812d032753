"""What the jobs that use signatures share. This package is no job itself.

============= ====================================================================
``settings``  How a signature, its scoring and a survival model are chosen.
``sources``   From a file, a list or a stored result to genes and weights.
``cohorts``   Samples as cohorts, and whether they are independent of other samples.
``scoring``   Signatures in one cohort, through ``stats.scoring``.
``clinical``  Follow-up and covariates, as the designs of Cox models.
``hazards``   Cox models of signatures in each cohort, and pooled.
``tables``    The tables of those models.
``describe``  Their sentences, figures and report sections.
============= ====================================================================
"""
