"""An update of a live page is rendered once, and sent to all who may see exactly the same."""
