"""Scoring an export's winners again. It needs no database, and trusts nothing in the export."""
