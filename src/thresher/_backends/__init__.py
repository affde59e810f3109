"""Backends start, kill and watch attempts, and decide nothing. `protocol.py` says what the driver expects of one.

Importing this package costs nothing, so that `local.launch.prestart` can be the first thing a command does.
"""
