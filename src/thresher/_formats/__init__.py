"""File formats: for each, the one reader and the one writer. `_storage` moves their bytes.

A reader is a `files.FileReader`, which turns a split into records. A writer is a `parts.Write`, which turns a
partition's records into a part file. Both run in workers.
"""
