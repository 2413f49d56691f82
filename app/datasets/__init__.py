"""Uploaded tables: immutable, content-hashed Parquet, in chunks in the database."""
