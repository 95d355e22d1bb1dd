"""Small helpers that every package may use. Each module is imported by name, so none is loaded
for another's sake."""
