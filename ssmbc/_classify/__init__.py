"""The ensemble that votes beside a model."""
