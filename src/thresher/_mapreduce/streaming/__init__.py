"""Hadoop Streaming: executables as mapper, combiner and reducer, with Hadoop's bytes in the output.

Between phases a record is a row of a two-field column: a bytes key (or an int, for a line's offset) and a bytes
value (or None, for a bare key).
"""
