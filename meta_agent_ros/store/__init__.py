"""The one SQLite file that holds every record."""
