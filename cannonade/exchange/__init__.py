"""Spreadsheets in; suites, tables and reports out."""
