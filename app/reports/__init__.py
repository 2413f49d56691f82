"""The shared page, figure style and rendering."""
