"""Input and output: listing, splits, codecs, lines, and the commit of an output folder."""
