"""What `import mrjob` gives under `thresher submit`.

Modules without an underscore carry mrjob's names. `_planning` turns a job's steps into datasets, and `_tasks` runs
each phase inside them.
"""

# The release whose behaviour is matched.
__version__ = "0.7.4"
