"""Text to ids and back: quantities, equations, table facts and the tokenizers. Importing this loads no library."""
