"""What ties a method's name to its parts: ``fit`` and ``load``."""
