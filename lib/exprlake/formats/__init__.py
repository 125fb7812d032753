"""Files to arrays and tables. No Spark and no lake.

Most modules are named after the format that they read. These serve them all, each building on those before it:

``text``                       a file's bytes, unpacked, as text or as a stream of lines
``rows``                       text as rows of cells
``numerals``, ``headings``     what a cell says as a number, and what a heading says of its column
``sheets``                     a table of text, such as a sample sheet, read whole
``matrix``, ``matrix_body``    a study's values, and the fast reader of the rows that hold them
``quantifications``            the layouts of files that hold one sample
``sample_files``               a folder of those as one study
``detect``                     the way in for a matrix file: it picks the reader
"""
