"""The runner of `-r local`."""

from thresher._compat.mrjob.runner import MRJobRunner


class LocalMRJobRunner(MRJobRunner):
    alias = "local"
