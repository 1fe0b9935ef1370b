"""Numerical questions over text and tables: a retriever, a program generator, and multi-granularity cell contrast."""
