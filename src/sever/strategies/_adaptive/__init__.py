"""Where estimators pickled by 0.1 look for the default strategy."""
