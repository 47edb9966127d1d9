"""Differentially private statistics, and truth discovery under local privacy."""
