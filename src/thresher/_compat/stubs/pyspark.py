"""Reached only in a new interpreter that was handed our `sys.path`, as `multiprocessing` and pytest-xdist hand it."""

from thresher._compat import replace_stub

replace_stub(__name__)
