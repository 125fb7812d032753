"""Getting studies and labels into the lake.

``run`` takes the steps in order:

1. ``requests`` lists the sources, and ``downloads`` fetches those that are accessions.
2. ``plan`` finds the sources that changed, by their ``fingerprints``.
3. ``reading`` reads them on executors, with ``splitting`` for a compendium that holds many studies.
4. ``tasks`` checks each study and writes it.
5. ``verdicts`` decides which studies are published, and with which labels.
"""
