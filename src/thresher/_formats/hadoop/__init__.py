"""Hadoop's own formats: SequenceFiles, the Writables in them, and its ways of splitting input."""

INPUT_FORMATS = (
    *("TextInputFormat", "KeyValueTextInputFormat", "NLineInputFormat", "CombineTextInputFormat"),
    *("SequenceFileInputFormat", "SequenceFileAsTextInputFormat"),
)
