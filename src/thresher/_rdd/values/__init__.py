"""The objects that a program can hold both on the driver and in a task."""
