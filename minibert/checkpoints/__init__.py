"""Loading, saving and exporting models and tokenizers."""
