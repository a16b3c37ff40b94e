"""Measures cfgzip beside other engines, and writes the report."""
