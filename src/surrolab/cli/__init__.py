"""The commands. Each module defines the command of its name and imports the library only when it runs."""
