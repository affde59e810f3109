"""Hadoop's programming model: `Job` for Python, and Streaming for any executable. Both only build plans."""
