"""Raw Affymetrix arrays: from CEL files to a normalised study, with each array's quality and identity.

An ingest of CEL files (``ingest.raw``) takes these steps:

1. ``plan`` compares the named files with the lake's ``records``, and chooses how to normalise.
2. ``intake`` has each new file read by a task (``source``), which measures its ``quality`` and leaves its
   values in scratch. Then ``chips`` and ``duplicates`` decide which arrays stay.
3. ``study`` stores their values, which come from frozen ``vectors`` or from a ``joint`` normalisation.
4. ``remarks`` words what became of each array.

``freeze`` scans and normalises in the same way, and trains the vectors on batches of the sound arrays.
"""
