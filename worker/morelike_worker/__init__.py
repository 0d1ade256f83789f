"""The ingestion worker."""
