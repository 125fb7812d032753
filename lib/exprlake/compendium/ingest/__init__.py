"""Getting studies and labels into the lake.

``run`` takes the steps in order: ``requests`` lists the files, ``plan`` finds those that changed, ``tasks`` reads
and writes them on executors, and ``verdicts`` decides which studies are published, and with which labels.
"""
