"""This package serves the pages, the API and the sockets that keep pages live."""
