"""The default runner."""

from thresher._compat.mrjob.runner import MRJobRunner


class InlineMRJobRunner(MRJobRunner):
    alias = "inline"
