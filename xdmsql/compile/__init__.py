"""Pure functions from paths and parameters to SQL steps."""
