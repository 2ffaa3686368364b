"""Features along the key paths: choosing them, and the model that `mine model --key` learns from them."""
