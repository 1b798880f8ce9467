"""This package turns stored runs into reports and exports. It only reads the database."""
