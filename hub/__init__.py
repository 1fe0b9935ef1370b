"""What meets a user or the Hub. Importing this package imports nothing, which keeps `real4mwp --help` quick."""

__version__ = "0.4.0"
