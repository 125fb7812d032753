"""Calling a labelled subtype in other samples, which ``subtypes`` and ``regulators`` share. This package is no job.

============= ===============================================================
``settings``  How the subtype is learnt and called.
``cohorts``   Which cohorts name the subtype, and which samples could have it.
``signature`` The signature, and the classifier that is built on it.
``calls``     Each sample's call.
============= ===============================================================
"""
