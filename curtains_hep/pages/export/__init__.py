"""Writes tables of numbers in the formats of spreadsheets, papers and HEPData."""
