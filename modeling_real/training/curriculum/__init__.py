"""Model-written generators for the Chinese primary-school curriculum. docs/curriculum.md gives their language."""
