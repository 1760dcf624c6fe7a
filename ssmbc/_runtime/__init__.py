"""Threads, tasks, seeds, progress and the checks of options."""
