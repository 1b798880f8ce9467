"""Scoring an export's winners again. It needs no Django, and trusts nothing in the export."""
