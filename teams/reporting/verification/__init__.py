"""This package scores an export's winners again. It needs no database, and trusts no export."""
