"""Self-contained HTML pages, built from the derivatives alone."""
